#include "io/base/crypto.h"

#include <sodium.h>

#include "io/base/error.h"

namespace bsp::io {
namespace {

static_assert(crypto_secretbox_KEYBYTES == kKeyBytes);
constexpr size_t kNonceBytes = crypto_secretbox_NONCEBYTES;
constexpr size_t kOverhead = kNonceBytes + crypto_secretbox_MACBYTES;

const unsigned char* in(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* out(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void start_sodium() {
  static const int status = sodium_init();
  BSP_CHECK(status >= 0);
}

}  // namespace

std::string random_bytes(size_t count) {
  start_sodium();
  std::string bytes(count, '\0');
  randombytes_buf(bytes.data(), count);
  return bytes;
}

std::string to_hex(std::string_view bytes) {
  std::string hex(bytes.size() * 2, '\0');
  sodium_bin2hex(hex.data(), hex.size() + 1, in(bytes), bytes.size());
  return hex;
}

std::string digest(std::string_view message, std::string_view key) {
  start_sodium();
  std::string hash(kKeyBytes, '\0');
  crypto_generichash(out(hash), hash.size(), in(message), message.size(), in(key), key.size());
  return hash;
}

bool equal_in_constant_time(std::string_view a, std::string_view b) {
  return a.size() == b.size() && sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::optional<std::string> from_hex(std::string_view hex) {
  std::string bytes(hex.size() / 2, '\0');
  if (sodium_hex2bin(out(bytes), bytes.size(), hex.data(), hex.size(), nullptr, nullptr, nullptr) !=
      0)
    return std::nullopt;
  return bytes;
}

std::string encrypt(std::string_view message, std::string_view key) {
  std::string box = random_bytes(kNonceBytes);
  box.resize(kOverhead + message.size());
  crypto_secretbox_easy(out(box) + kNonceBytes, in(message), message.size(), in(box),
                        in(digest(key)));
  return box;
}

std::optional<std::string> decrypt(std::string_view box, std::string_view key) {
  if (box.size() < kOverhead) return std::nullopt;
  std::string message(box.size() - kOverhead, '\0');
  if (crypto_secretbox_open_easy(out(message), in(box) + kNonceBytes, box.size() - kNonceBytes,
                                 in(box), in(digest(key))) != 0)
    return std::nullopt;
  return message;
}

}  // namespace bsp::io
