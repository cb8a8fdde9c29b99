#pragma once

#include <cstdint>
#include <iterator>

#include "bsp/archive.h"
#include "bsp/detail/app.h"

namespace bsp {

// A step's answers, uncombined and in partition order. They may be on disk: one is in memory at a
// time, so a reference lasts until the loop moves on. It can be walked more than once.
template <class Partial>
class Results {
 public:
  class Iterator {
   public:
    const Partial& operator*() const { return results_->current_; }
    Iterator& operator++() {
      results_->seek(results_->partition_ + 1);
      return *this;
    }
    bool operator==(std::default_sentinel_t) const {
      return results_->partition_ == results_->source_.partitions();
    }

   private:
    friend class Results;
    explicit Iterator(Results* results) : results_(results) {}
    Results* results_;
  };

  Results(detail::ResultSource& source, Partial& buffer) : source_(source), current_(buffer) {}

  Iterator begin() {
    seek(0);
    return Iterator(this);
  }
  std::default_sentinel_t end() const { return {}; }
  // Whose answer the loop is at.
  uint32_t partition() const { return partition_; }

 private:
  void seek(uint32_t from) {
    for (partition_ = from; partition_ < source_.partitions(); ++partition_) {
      if (const auto bytes = source_.read(partition_)) {
        detail::Reader reader(*bytes);
        detail::load(reader, current_);
        return;
      }
    }
  }

  detail::ResultSource& source_;
  Partial& current_;
  uint32_t partition_ = 0;
};

}  // namespace bsp
