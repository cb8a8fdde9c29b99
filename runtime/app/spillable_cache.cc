#include "runtime/app/spillable_cache.h"

#include <utility>

#include "runtime/app/loaded_app.h"

namespace bsp::runtime {

SpillableCache::SpillableCache(const detail::App& app, const LoadedApp& job)
    : app_(app),
      budget_(job.budget()),
      file_(job.spilled_caches()),
      value_(app.make(detail::App::Kind::kCache)) {}

SpillableCache::~SpillableCache() {
  budget_.charge(charged_, 0);
  if (spilled_) file_.release(*spilled_);
}

bool SpillableCache::needs_data(const detail::Value& broadcast) const {
  return value_ && app_.needs_data(*value_, broadcast);
}

detail::Value& SpillableCache::value() {
  if (spilled_) {
    detail::ValuePtr value = app_.make(detail::App::Kind::kCache);
    std::string bytes;
    value->load(file_.read(*spilled_, bytes));
    value_ = std::move(value);
    file_.release(*std::exchange(spilled_, std::nullopt));
  }
  return *value_;
}

void SpillableCache::end_use() {
  if (spilled_) return;
  // A Cache that cannot be stored has no bytes, and so stays where it is. To charge the same amount
  // anew could lose the place to another thread.
  const uint64_t size = encoded_size(*value_);
  if (size == charged_ || budget_.charge(charged_, size)) return;
  std::string bytes;
  encode(*value_, bytes);
  spilled_ = file_.append(bytes);
  value_ = nullptr;
}

}  // namespace bsp::runtime
