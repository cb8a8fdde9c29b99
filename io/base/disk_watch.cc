#include "io/base/disk_watch.h"

#include <fmt/core.h>

#include <atomic>
#include <mutex>

namespace bsp::io {
namespace {

// Ages grow by whole intervals between checks, so time spent suspended is not blamed on a disk.
constexpr int kChecksPerLimit = 4;
constexpr uint64_t kLeastBytesPerMicrosecond = 2;

std::atomic<bool> is_watched = false;
std::mutex mutex;
std::list<DiskCall*> calls;

}  // namespace

DiskCall::DiskCall(std::string_view action, std::string_view path, uint64_t bytes)
    : action_(action), path_(path), bytes_(bytes) {
  if (!is_watched) return;
  const std::lock_guard lock(mutex);
  place_ = calls.insert(calls.end(), this);
}

DiskCall::~DiskCall() {
  if (!place_) return;
  const std::lock_guard lock(mutex);
  calls.erase(*place_);
}

DiskWatch::DiskWatch(Loop& loop, Duration limit, std::function<void(const std::string&)> on_timeout)
    : limit_(limit), timer_(loop.timer([this, on_timeout = std::move(on_timeout)] {
        if (const auto cause = find_overdue()) return on_timeout(*cause);
        timer_->start(limit_ / kChecksPerLimit);
      })) {
  is_watched = true;
  timer_->start(limit_ / kChecksPerLimit);
}

DiskWatch::~DiskWatch() { is_watched = false; }

std::optional<std::string> DiskWatch::find_overdue() const {
  const std::lock_guard lock(mutex);
  for (DiskCall* call : calls) {
    const Duration age = call->age_ ? *call->age_ + limit_ / kChecksPerLimit : Duration();
    call->age_ = age;
    if (age < limit_ + Duration(call->bytes_ / kLeastBytesPerMicrosecond)) continue;
    return fmt::format("cannot {} {}: its file system has not answered for {} s", call->action_,
                       call->path_, to_seconds(age));
  }
  return std::nullopt;
}

}  // namespace bsp::io
