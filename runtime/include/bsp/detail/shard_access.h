// A stateful partition, as the runtime shows it to one call. Apps use bsp::Partition instead.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "bsp/detail/app.h"

namespace bsp {

// What one partition has sent to another in one step. The bytes are aligned for any number.
struct Letter {
  uint32_t from = 0;
  std::string_view bytes;
};

namespace detail {

class ShardAccess {
 public:
  virtual const Value& input() = 0;
  virtual void drop_input() = 0;
  virtual Value& shard() = 0;
  virtual const Value& base() = 0;
  virtual Value& edit_base() = 0;

  virtual size_t letters() const = 0;
  // Valid until the next call.
  virtual Letter letter(size_t index) = 0;
  virtual std::string& letter_to(uint32_t partition) = 0;
  virtual void vote_to_halt() = 0;

 protected:
  ~ShardAccess() = default;
};

}  // namespace detail
}  // namespace bsp
