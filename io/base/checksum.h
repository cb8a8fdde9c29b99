#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

struct XXH3_state_s;

namespace bsp::io {

// XXH3: it finds damage, and is no defence against a forger.
uint64_t checksum(std::string_view bytes, uint64_t seed = 0);

// The same, of bytes that come in pieces.
class RunningChecksum {
 public:
  RunningChecksum();
  void add(std::string_view bytes);
  uint64_t value() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

}  // namespace bsp::io
