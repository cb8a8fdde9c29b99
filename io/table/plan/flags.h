// The reader's flags, as the user gave them.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/input.pb.h"

namespace bsp::io {

// Names the columns that hold ids, which may have more values than a dictionary holds and more
// digits than a double. It comes from an app or its model, never from the user.
inline constexpr std::string_view kIdsFlag = "ids";

// Whether the plan lists the columns, and so whether the flags that name columns apply.
inline bool has_fields(proto::InputOptions::Use use) {
  return use != proto::InputOptions::LINES && use != proto::InputOptions::EDGES;
}

class ReaderFlags {
 public:
  explicit ReaderFlags(const proto::InputOptions& options) : options_(options) {}

  // The last value, if the flag was given.
  std::optional<std::string> text(std::string_view name) const;
  // Empty if the flag was not given.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  // All values, cut at their commas.
  std::vector<std::string> list(std::string_view name) const;
  std::optional<std::string> delimiter() const;
  uint32_t skip_lines() const;

 private:
  const proto::InputOptions& options_;
};

}  // namespace bsp::io
