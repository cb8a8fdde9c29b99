#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/base/descriptor.h"
#include "io/base/error.h"

namespace bsp::io {

[[noreturn]] void throw_spill_error(const Error& cause);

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

// Bytes of memory that several holders share. Any thread may call.
class Budget {
 public:
  explicit Budget(uint64_t limit) : limit_(limit) {}

  // Replaces what one holder has `charged`. False, and nothing, if the new amount does not fit.
  bool charge(uint64_t& charged, uint64_t bytes) {
    used_ -= std::exchange(charged, 0);
    if (used_.fetch_add(bytes) + bytes > limit_) {
      used_ -= bytes;
      return false;
    }
    charged = bytes;
    return true;
  }

 private:
  const uint64_t limit_;
  std::atomic<uint64_t> used_ = 0;
};

// Byte strings that last while anybody holds them: in memory up to a budget, and past it on disk.
// Any thread may call.
class SpillStore {
  struct Shared {
    Shared(uint64_t bytes, std::string folder) : budget(bytes), file(std::move(folder)) {}
    Budget budget;
    SpillFile file;
  };

 public:
  class Item {
   public:
    explicit Item(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}
    Item(const Item&) = delete;
    ~Item();

    uint64_t size() const { return spilled_ ? spilled_->size : bytes_.size(); }
    // The view is into the item, or into `buffer`.
    std::string_view read(std::string& buffer) const {
      return spilled_ ? shared_->file.read(*spilled_, buffer) : bytes_;
    }

   private:
    friend class SpillStore;
    std::shared_ptr<Shared> shared_;
    std::string bytes_;
    uint64_t charged_ = 0;
    std::optional<SpillFile::Extent> spilled_;
  };
  using Handle = std::shared_ptr<const Item>;

  SpillStore(uint64_t budget, std::string folder)
      : shared_(std::make_shared<Shared>(budget, std::move(folder))) {}

  Handle keep(std::string bytes);
  // On disk, whatever room there is.
  Handle spill(std::string_view bytes);
  uint64_t take_bytes_spilled() { return shared_->file.take_bytes_written(); }

 private:
  std::shared_ptr<Shared> shared_;
};

}  // namespace bsp::io
