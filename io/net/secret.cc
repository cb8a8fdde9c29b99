#include "io/net/secret.h"

#include <fmt/core.h>
#include <sodium.h>

#include "io/base/error.h"
#include "io/storage/storage.h"

namespace bsp::io {
namespace {

constexpr size_t kShortestSecret = 8;

void start_sodium() {
  static const int status = sodium_init();
  BSP_CHECK(status >= 0);
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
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
  sodium_bin2hex(hex.data(), hex.size() + 1, bytes_of(bytes), bytes.size());
  return hex;
}

std::string digest(std::string_view message, std::string_view key) {
  start_sodium();
  std::string hash(kKeyBytes, '\0');
  crypto_generichash(reinterpret_cast<unsigned char*>(hash.data()), hash.size(), bytes_of(message),
                     message.size(), bytes_of(key), key.size());
  return hash;
}

bool equal_in_constant_time(std::string_view a, std::string_view b) {
  return a.size() == b.size() && sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

Secret Secret::read(const std::string& path) {
  auto text = local_storage().read_all(path);
  if (!text) throw Error(Status::kBadInput, fmt::format("there is no secret file {}", path));
  text->erase(text->find_last_not_of(" \t\r\n") + 1);
  if (text->size() < kShortestSecret) {
    throw Error(Status::kBadInput, fmt::format("the secret in {} must have at least {} characters",
                                               path, kShortestSecret));
  }
  return Secret(*text);
}

}  // namespace bsp::io
