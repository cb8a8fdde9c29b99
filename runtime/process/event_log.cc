#include "runtime/process/event_log.h"

#include <sys/socket.h>

#include <utility>

#include "io/storage/location.h"
#include "runtime/process/remote_segment.h"

namespace bsp::runtime {
namespace {

constexpr size_t kMostUnsent = size_t{64} << 20;

}  // namespace

void EventLog::await_segment() {
  const std::lock_guard lock(mutex_);
  unstored_.emplace();
}

void EventLog::open_segment(io::Storage& storage, const std::string& path) {
  const std::lock_guard lock(mutex_);
  is_remote_ = io::is_url(path);
  const std::string earlier = std::exchange(unstored_, std::nullopt).value_or("");
  try {
    segment_ = is_remote_ ? std::make_unique<RemoteSegment>(storage, path) : storage.create(path);
    if (!earlier.empty()) segment_->append(earlier);
  } catch (const Error&) {
    // The folder is gone when the job is nearly over. Any other cause stops the job's own writes
    // too.
    segment_ = nullptr;
  }
}

void EventLog::close_segment() {
  const std::lock_guard lock(mutex_);
  if (!is_remote_) segment_ = nullptr;
}

void EventLog::emit(const coord::Event& event) {
  const std::lock_guard lock(mutex_);
  const std::string line = event_line(event);
  for (const Listener& listener : listeners_) listener(event, line);
  const bool is_stored = event.is_stored() && thinner_.keeps(event);
  if (unstored_ && is_stored) *unstored_ += line;
  try {
    if (segment_ && is_stored) segment_->append(line);
  } catch (const Error&) {
    segment_ = nullptr;
  }
  send(line);
}

void EventLog::flush() {
  std::unique_lock lock(mutex_);
  const auto segment = is_remote_ ? segment_ : nullptr;
  lock.unlock();
  if (segment) segment->sync();
}

void EventLog::beat() {
  const std::lock_guard lock(mutex_);
  send("\n");
}

void EventLog::send(const std::string& line) {
  if (launcher_ < 0) return;
  if (unsent_.size() < kMostUnsent) unsent_ += line;
  const ssize_t sent =
      ::send(launcher_, unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent > 0) unsent_.erase(0, sent);
}

}  // namespace bsp::runtime
