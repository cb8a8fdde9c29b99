#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace bsp::io {

// None if it is not hexadecimal.
std::optional<std::string> from_hex(std::string_view hex);

// XSalsa20 and Poly1305, with a random nonce. The key is any random bytes.
std::string encrypt(std::string_view message, std::string_view key);
// None if the bytes have been changed, or the key is another.
std::optional<std::string> decrypt(std::string_view box, std::string_view key);

}  // namespace bsp::io
