#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "io/base/loop.h"
#include "proto/stored.pb.h"

namespace bsp::coord {

// Where a worker's time goes. Any thread may write or read it, so a heartbeat tells the truth even
// while the app's code holds up the data loop.
class ActivityTimer {
 public:
  using Activity = proto::Counters::Activity;

  // What one task, or the transfers, are doing. Once set, it must live as long as the timer.
  struct Track {
    Activity activity = proto::Counters::WAIT;
    bool is_listed = false;
    std::atomic<uint32_t> partition = 0;
  };

  explicit ActivityTimer(Time now) : since_(now) {}

  void set(Track& track, Activity activity, Time now);
  // The same for computing, without a lock. Nothing else may be under way or set in between.
  void begin_exclusive(const Track& track, Time now) {
    exclusive_.store(&track, std::memory_order_relaxed);
    add_exclusive(1 - 2 * now.count());
  }
  void end_exclusive(Time now) { add_exclusive(2 * now.count() - 1); }
  void read(Time now, proto::Counters& counters) const;

 private:
  static constexpr int kActivities = proto::Counters::Activity_ARRAYSIZE;

  Activity dominant() const;
  void add_exclusive(int64_t amount) {
    exclusive_clock_.store(exclusive_clock_.load(std::memory_order_relaxed) + amount,
                           std::memory_order_release);
  }

  mutable std::mutex mutex_;
  std::vector<const Track*> tracks_;
  std::array<int, kActivities> tracks_in_{};
  std::array<Duration, kActivities> spent_{};
  Time since_;
  // Twice the exclusive time, which `spent_` takes for waiting. While such a track is open it is
  // odd, and lacks twice the present time.
  std::atomic<int64_t> exclusive_clock_ = 0;
  std::atomic<const Track*> exclusive_ = nullptr;
};

}  // namespace bsp::coord
