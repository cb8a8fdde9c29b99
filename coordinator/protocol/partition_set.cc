#include "coordinator/protocol/partition_set.h"

#include <fmt/core.h>

namespace bsp::coord {

std::vector<Range>::const_iterator PartitionSet::run_from(uint32_t partition) const {
  return std::ranges::upper_bound(runs_, partition, {}, &Range::end);
}

void PartitionSet::add(Range range) {
  if (range.begin >= range.end) return;
  const auto first = std::ranges::lower_bound(runs_, range.begin, {}, &Range::end);
  const auto last = std::ranges::upper_bound(runs_, range.end, {}, &Range::begin);
  if (first == last) {
    runs_.insert(first, range);
  } else {
    *first = {std::min(first->begin, range.begin), std::max(std::prev(last)->end, range.end)};
    runs_.erase(first + 1, last);
  }
}

void PartitionSet::add(const PartitionSet& other) {
  for (const Range& run : other.runs_) add(run);
}

void PartitionSet::remove(Range range) {
  if (!intersects(range)) return;
  const auto first = run_from(range.begin);
  const auto last = std::ranges::lower_bound(runs_, range.end, {}, &Range::begin);
  const Range before{first->begin, range.begin};
  const Range after{range.end, std::prev(last)->end};
  runs_.erase(first, last);
  add(before);
  add(after);
}

void PartitionSet::remove(const PartitionSet& other) {
  for (const Range& run : other.runs_) remove(run);
}

uint32_t PartitionSet::count() const {
  uint32_t total = 0;
  for (const Range& run : runs_) total += run.size();
  return total;
}

bool PartitionSet::contains(Range range) const {
  const auto run = run_from(range.begin);
  return run != runs_.end() && run->begin <= range.begin && range.end <= run->end;
}

bool PartitionSet::contains(const PartitionSet& other) const {
  return std::ranges::all_of(other.runs_, [this](Range run) { return contains(run); });
}

bool PartitionSet::intersects(Range range) const {
  const auto run = run_from(range.begin);
  return range.begin < range.end && run != runs_.end() && run->begin < range.end;
}

std::string PartitionSet::to_string() const {
  std::string text;
  for (const Range& run : runs_) {
    text += fmt::format("{}{}", text.empty() ? "" : ",", run.begin);
    if (run.size() > 1) text += fmt::format("-{}", run.end - 1);
  }
  return text;
}

}  // namespace bsp::coord
