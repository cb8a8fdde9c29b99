#pragma once

#include <string>
#include <string_view>

#include "io/base/crypto.h"

namespace bsp::io {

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
