#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace bsp::io {

inline constexpr size_t kKeyBytes = 32;

std::string random_bytes(size_t count);
// BLAKE2b, of kKeyBytes. With a key it is a MAC.
std::string digest(std::string_view message, std::string_view key = {});
bool equal_in_constant_time(std::string_view a, std::string_view b);

std::string to_hex(std::string_view bytes);
// None if it is not hexadecimal.
std::optional<std::string> from_hex(std::string_view hex);

// XSalsa20 and Poly1305, with a random nonce. The key is any random bytes.
std::string encrypt(std::string_view message, std::string_view key);
// None if the bytes have been changed, or the key is another.
std::optional<std::string> decrypt(std::string_view box, std::string_view key);

}  // namespace bsp::io
