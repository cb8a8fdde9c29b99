#include "runtime/process/remote_segment.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "io/base/error.h"
#include "io/base/loop.h"

namespace bsp::runtime {
namespace {

// A file of this size is kept, and the next one starts empty.
constexpr size_t kFullBytes = size_t{128} << 10;
constexpr Duration kLongestPause = 1s;
constexpr Duration kSyncLimit = 5s;

}  // namespace

RemoteSegment::RemoteSegment(io::Storage& storage, std::string path)
    : storage_(storage),
      path_(std::move(path)),
      writer_([this](const std::stop_token& stop) { keep_writing(stop); }) {}

void RemoteSegment::append(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (has_failed_) return;
  unwritten_ += bytes;
  ++appended_;
  changed_.notify_all();
}

void RemoteSegment::sync() {
  std::unique_lock lock(mutex_);
  const uint64_t wanted = awaited_ = appended_;
  changed_.notify_all();
  changed_.wait_for(lock, kSyncLimit, [&] { return has_failed_ || written_ >= wanted; });
}

void RemoteSegment::keep_writing(const std::stop_token& stop) {
  std::string lines;
  std::unique_lock lock(mutex_);
  for (int number = 1; changed_.wait(lock, stop, [this] { return written_ < appended_; });
       ++number) {
    const bool replaces = !lines.empty();
    lines += std::exchange(unwritten_, {});
    const uint64_t taken = appended_;
    lock.unlock();
    try {
      storage_.write_all(fmt::format("{}.{}", path_, number), lines);
      if (replaces) storage_.remove(fmt::format("{}.{}", path_, number - 1));
    } catch (const Error&) {
      lock.lock();
      has_failed_ = true;
      return changed_.notify_all();
    }
    if (lines.size() >= kFullBytes) lines.clear();
    lock.lock();
    written_ = taken;
    changed_.notify_all();
    // A short job's first events must be there when it ends; a long one's must not cost much.
    changed_.wait_for(lock, stop, std::min<Duration>((number - 1) * 20ms, kLongestPause),
                      [this] { return awaited_ > written_; });
  }
}

}  // namespace bsp::runtime
