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

  // One line of work. Once noted, it must live as long as the activity timer.
  struct Track {
    Activity activity = proto::Counters::WAIT;
    bool is_known = false;
    std::atomic<uint32_t> partition = 0;
  };

  explicit ActivityTimer(Time now) : since_(now) {}

  void note(Track& track, Activity activity, Time now);
  // The same for computing, without a lock. Nothing else may be under way or noted in between.
  void begin_alone(const Track& track, Time now) {
    alone_.store(&track, std::memory_order_relaxed);
    add_alone(1 - 2 * now.count());
  }
  void end_alone(Time now) { add_alone(2 * now.count() - 1); }
  void read(Time now, proto::Counters& counters) const;

 private:
  static constexpr int kActivities = proto::Counters::Activity_ARRAYSIZE;

  Activity foremost() const;
  void add_alone(int64_t amount) {
    alone_clock_.store(alone_clock_.load(std::memory_order_relaxed) + amount,
                       std::memory_order_release);
  }

  mutable std::mutex mutex_;
  std::vector<const Track*> tracks_;
  std::array<int, kActivities> engaged_{};
  std::array<Duration, kActivities> spent_{};
  Time since_;
  // Twice the time spent alone, which `spent_` takes for waiting. While a track is open it is odd,
  // and lacks twice the time of day.
  std::atomic<int64_t> alone_clock_ = 0;
  std::atomic<const Track*> alone_ = nullptr;
};

}  // namespace bsp::coord
