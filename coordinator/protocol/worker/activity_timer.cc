#include "coordinator/protocol/worker/activity_timer.h"

#include <algorithm>
#include <utility>

namespace bsp::coord {

using proto::Counters;

void ActivityTimer::set(Track& track, Activity activity, Time now) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(track.is_listed, true)) tracks_.push_back(&track);
  // Threads may come here in another order than they read the clock in.
  if (now > since_) spent_[dominant()] += now - std::exchange(since_, now);
  --tracks_in_[std::exchange(track.activity, activity)];
  ++tracks_in_[activity];
}

void ActivityTimer::read(Time now, Counters& counters) const {
  const std::lock_guard lock(mutex_);
  const Activity present = dominant();
  std::array<Duration, kActivities> spent = spent_;
  if (now > since_) spent[present] += now - since_;
  const int64_t clock = exclusive_clock_.load(std::memory_order_acquire);
  const bool is_exclusive = clock % 2 != 0;
  // `now` may have been read a moment before the track began, or ended.
  const Duration exclusive =
      std::clamp(is_exclusive ? Duration((clock - 1) / 2) + now : Duration(clock / 2), Duration(),
                 spent[Counters::WAIT]);
  spent[Counters::WAIT] -= exclusive;
  spent[Counters::COMPUTE] += exclusive;
  for (const Duration each : spent) counters.add_spent_us(each.count());
  counters.set_activity(is_exclusive ? Counters::COMPUTE : present);
  if (is_exclusive)
    counters.add_running(exclusive_.load()->partition.load(std::memory_order_relaxed));
  for (const Track* track : tracks_) {
    if (track->activity >= Counters::LOAD)
      counters.add_running(track->partition.load(std::memory_order_relaxed));
  }
}

ActivityTimer::Activity ActivityTimer::dominant() const {
  int activity = kActivities - 1;
  while (activity > Counters::WAIT && tracks_in_[activity] == 0) --activity;
  return static_cast<Activity>(activity);
}

}  // namespace bsp::coord
