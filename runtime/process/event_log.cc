#include "runtime/process/event_log.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <condition_variable>
#include <thread>
#include <utility>

#include "io/base/error.h"
#include "io/base/loop.h"
#include "io/storage/location.h"

namespace bsp::runtime {
namespace {

constexpr size_t kMostUnsent = size_t{64} << 20;

// A file of this size is kept, and the next one starts empty.
constexpr size_t kFullBytes = size_t{128} << 10;
constexpr Duration kLongestPause = 1s;
constexpr Duration kSyncLimit = 5s;

// A segment of the event log in a store that cannot append. A thread of its own writes the newest
// lines to a new file, PATH.N, and then removes the one that this replaces.
class RemoteSegment final : public io::FileWriter {
 public:
  RemoteSegment(io::Storage& storage, std::string path)
      : storage_(storage),
        path_(std::move(path)),
        writer_([this](const std::stop_token& stop) { keep_writing(stop); }) {}

  // Never waits. Once a write has failed, it drops the bytes.
  void append(std::string_view bytes) override {
    const std::lock_guard lock(mutex_);
    if (has_failed_) return;
    unwritten_ += bytes;
    ++appended_;
    changed_.notify_all();
  }

  // Waits for a few seconds at most. More may be appended afterwards.
  void sync() override {
    std::unique_lock lock(mutex_);
    const uint64_t wanted = awaited_ = appended_;
    changed_.notify_all();
    changed_.wait_for(lock, kSyncLimit, [&] { return has_failed_ || written_ >= wanted; });
  }

 private:
  void keep_writing(const std::stop_token& stop) {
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

  io::Storage& storage_;
  const std::string path_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string unwritten_;
  uint64_t appended_ = 0;  // These count appends.
  uint64_t written_ = 0;
  uint64_t awaited_ = 0;
  bool has_failed_ = false;
  std::jthread writer_;
};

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
