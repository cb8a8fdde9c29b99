#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace bsp::coord {

// The partitions from `begin` up to, but not including, `end`.
struct Range {
  uint32_t begin = 0;
  uint32_t end = 0;

  static Range of(uint32_t partition) { return {partition, partition + 1}; }
  uint32_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

// Kept as sorted runs, so that its cost follows how scattered it is and not how large.
class PartitionSet {
 public:
  PartitionSet() = default;
  explicit PartitionSet(Range range) { add(range); }

  template <class Numbers>
  static PartitionSet from_pairs(const Numbers& pairs, uint32_t partitions) {
    PartitionSet set;
    set.read_from(pairs, partitions);
    return set;
  }

  void add(Range range);
  void add(const PartitionSet& other);
  void remove(Range range);
  void remove(const PartitionSet& other);
  void clear() { runs_.clear(); }

  bool empty() const { return runs_.empty(); }
  uint32_t count() const;
  uint32_t front() const { return runs_.front().begin; }
  bool contains(uint32_t partition) const { return contains(Range::of(partition)); }
  bool contains(Range range) const;
  bool contains(const PartitionSet& other) const;
  bool intersects(Range range) const;
  const std::vector<Range>& runs() const { return runs_; }
  std::string to_string() const;
  bool operator==(const PartitionSet&) const = default;

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Range& run : runs_) {
      for (uint32_t partition = run.begin; partition < run.end; ++partition) visit(partition);
    }
  }

  // As begin and end pairs. Reading leaves out whatever is no partition of the job.
  template <class Numbers>
  void write_to(Numbers* pairs) const {
    pairs->Clear();
    for (const Range& run : runs_) {
      pairs->Add(run.begin);
      pairs->Add(run.end);
    }
  }
  template <class Numbers>
  void read_from(const Numbers& pairs, uint32_t partitions) {
    clear();
    for (int i = 0; i + 1 < pairs.size(); i += 2)
      add({pairs[i], std::min(pairs[i + 1], partitions)});
  }

 private:
  // The first run that ends after `partition`.
  std::vector<Range>::const_iterator run_from(uint32_t partition) const;

  std::vector<Range> runs_;
};

inline PartitionSet operator-(PartitionSet set, const PartitionSet& other) {
  set.remove(other);
  return set;
}

inline PartitionSet operator&(const PartitionSet& a, const PartitionSet& b) { return a - (a - b); }

}  // namespace bsp::coord
