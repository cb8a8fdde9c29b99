#pragma once

#include <string>
#include <vector>

#include "bsp/random.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

inline constexpr uint32_t kMostTrials = 1000;

// The settings that --sweep describes. Each function throws Error for bad usage.
class SearchSpace {
 public:
  using Settings = google::protobuf::RepeatedPtrField<proto::Sweep::Setting>;

  // Each axis is an option's name, and its values as they were given.
  SearchSpace(runtime::Plugin& plugin,
              const std::vector<std::pair<std::string, std::string>>& axes);

  // The last axis changes fastest.
  Settings grid() const;
  // All different, and fewer if the space has no more.
  Settings draw(uint32_t count, uint64_t seed) const;

 private:
  struct Axis {
    std::string name;
    std::vector<std::string> values;  // Empty in a range.
    double least = 0;
    double most = 0;
    bool is_whole = false;
    bool is_logarithmic = false;
  };

  Axis parse(const std::string& name, std::string_view text) const;
  // The one spelling of the value, which the option has accepted.
  std::string spell(const std::string& name, std::string_view value) const;
  std::string pick(const Axis& axis, Random& random) const;

  mutable runtime::Plugin scratch_;
  std::vector<Axis> axes_;
};

}  // namespace bsp::deploy
