#pragma once

#include <string>
#include <string_view>

namespace bsp::io {

inline constexpr size_t kKeyBytes = 32;

std::string random_bytes(size_t count);
std::string to_hex(std::string_view bytes);
// BLAKE2b, of kKeyBytes. With a key it is a MAC.
std::string digest(std::string_view message, std::string_view key = {});
bool equal_in_constant_time(std::string_view a, std::string_view b);

// A job's secret. The znodes' password crosses the network in clear, so connections use a key
// that cannot be worked out from it.
class Secret {
 public:
  // Throws Error if the file is missing or holds too little.
  static Secret read(const std::string& path);
  explicit Secret(std::string_view text) : key_(digest(text)) {}

  std::string zookeeper_credential() const { return "bsp:" + to_hex(digest("zookeeper", key_)); }
  std::string seal(const std::string& text) const { return digest("seal " + text, key_); }
  std::string link_key(const std::string& run) const { return digest("link " + run, key_); }

 private:
  std::string key_;
};

}  // namespace bsp::io
