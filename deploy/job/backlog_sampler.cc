#include "deploy/job/backlog_sampler.h"

#include <algorithm>
#include <utility>

namespace bsp::deploy {
namespace {

constexpr uint64_t kLongestReadWhole = uint64_t{32} << 20;
constexpr uint64_t kEdgeBytes = uint64_t{2} << 20;

// Our lines start with the time, and then the name.
std::string_view name_in(std::string_view line) {
  constexpr std::string_view kKey = R"(,"event":")";
  line.remove_prefix(std::min(line.find(','), line.size()));
  if (!line.starts_with(kKey)) return "";
  line.remove_prefix(kKey.size());
  return line.substr(0, line.find('"'));
}

}  // namespace

bool BacklogSampler::takes(std::string_view line) {
  const uint64_t begin = offset_;
  offset_ += line.size();
  if (backlog_ <= kLongestReadWhole || begin < kEdgeBytes || offset_ > backlog_ - kEdgeBytes)
    return true;
  const std::string_view name = name_in(line);
  const auto routine = std::ranges::find(routines_, name, &Routine::name);
  // The next line has that trial's last metrics.
  if (std::exchange(follows_trial_, name == event::Trial::kName) || routine == routines_.end())
    return true;
  const double share = static_cast<double>(offset_) / static_cast<double>(backlog_);
  if (static_cast<double>(routine->taken_bytes) <
      share * static_cast<double>(routine->most_bytes)) {
    routine->taken_bytes += line.size();
    return true;
  }
  ++routine->left_out;
  return false;
}

event::Skimmed BacklogSampler::summary() const {
  event::Skimmed skimmed;
  for (const Routine& routine : routines_) {
    if (routine.left_out > 0) skimmed.counts.emplace_back(routine.name, routine.left_out);
  }
  return skimmed;
}

}  // namespace bsp::deploy
