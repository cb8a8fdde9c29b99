// A Cache that stands in for its partition's data counts against --memory, as that data would.
#pragma once

#include <optional>

#include "bsp/detail/app.h"
#include "io/base/spill.h"

namespace bsp::runtime {

class LoadedApp;

// One partition's Cache of `app`, which starts as a new one. It is for one thread at a time.
class SpillableCache {
 public:
  SpillableCache(const detail::App& app, const LoadedApp& job);
  SpillableCache(const SpillableCache&) = delete;
  SpillableCache& operator=(const SpillableCache&) = delete;
  ~SpillableCache();

  bool needs_data(const detail::Value& broadcast) const;
  // Valid until end_use().
  detail::Value& value();
  // Call it after each use, once the Cache needs no data. Past the budget it moves to the disk.
  void end_use();

 private:
  const detail::App& app_;
  io::Budget& budget_;
  io::SpillFile& file_;
  detail::ValuePtr value_;  // Null while it is spilled.
  std::optional<io::SpillFile::Extent> spilled_;
  uint64_t charged_ = 0;
};

}  // namespace bsp::runtime
