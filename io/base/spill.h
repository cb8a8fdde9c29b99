#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/base/descriptor.h"

namespace bsp::io {

// Scratch space in a file that has no name, so that it cannot outlive the process. The file is
// made on first use. Any thread may call.
class SpillFile {
 public:
  struct Extent {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  explicit SpillFile(std::string folder) : folder_(std::move(folder)) {}

  Extent append(std::string_view bytes);
  // The view is into `buffer`, which only ever grows.
  std::string_view read(Extent extent, std::string& buffer) const;
  // Gives the disk space back, and the place to later appends.
  void release(Extent extent);
  // Later appends overwrite everything.
  void rewind();
  uint64_t take_bytes_written();

 private:
  uint64_t take_place(uint64_t size);
  void add_gap(uint64_t offset, uint64_t size);
  void remove_gap(uint64_t offset, uint64_t size);

  std::string folder_;
  std::mutex mutex_;
  Descriptor file_;
  uint64_t end_ = 0;
  uint64_t written_ = 0;
  std::map<uint64_t, uint64_t> gaps_;                     // Sizes, by offset. None touch.
  std::set<std::pair<uint64_t, uint64_t>> gaps_by_size_;  // With their offsets.
};

// Byte strings under small whole keys: in memory up to a budget, and past it on disk.
class SpillList {
 public:
  SpillList(size_t keys, uint64_t budget, std::string folder)
      : entries_(keys), budget_(budget), file_(std::move(folder)) {}

  void put(size_t key, std::string_view bytes);
  // Valid until the next call.
  std::optional<std::string_view> get(size_t key);
  // Keeps the memory, for the next step.
  void clear();
  uint64_t take_bytes_spilled() { return file_.take_bytes_written(); }

 private:
  struct Entry {
    uint64_t generation = 0;
    bool on_disk = false;
    SpillFile::Extent extent;
    std::string memory;
  };

  std::vector<Entry> entries_;
  uint64_t generation_ = 1;
  uint64_t budget_;
  uint64_t reserved_ = 0;
  SpillFile file_;
  std::string read_buffer_;
};

}  // namespace bsp::io
