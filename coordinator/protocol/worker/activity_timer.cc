#include "coordinator/protocol/worker/activity_timer.h"

#include <algorithm>
#include <utility>

namespace bsp::coord {

using proto::Counters;

void ActivityTimer::note(Track& track, Activity activity, Time now) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(track.is_known, true)) tracks_.push_back(&track);
  // Threads may come here in another order than they read the clock in.
  if (now > since_) spent_[foremost()] += now - std::exchange(since_, now);
  --engaged_[std::exchange(track.activity, activity)];
  ++engaged_[activity];
}

void ActivityTimer::read(Time now, Counters& counters) const {
  const std::lock_guard lock(mutex_);
  const Activity present = foremost();
  std::array<Duration, kActivities> spent = spent_;
  if (now > since_) spent[present] += now - since_;
  const int64_t clock = alone_clock_.load(std::memory_order_acquire);
  const bool is_alone = clock % 2 != 0;
  // `now` may have been read a moment before the track began, or ended.
  const Duration alone =
      std::clamp(is_alone ? Duration((clock - 1) / 2) + now : Duration(clock / 2), Duration(),
                 spent[Counters::WAIT]);
  spent[Counters::WAIT] -= alone;
  spent[Counters::COMPUTE] += alone;
  for (const Duration each : spent) counters.add_spent_us(each.count());
  counters.set_activity(is_alone ? Counters::COMPUTE : present);
  if (is_alone) counters.add_running(alone_.load()->partition.load(std::memory_order_relaxed));
  for (const Track* track : tracks_) {
    if (track->activity >= Counters::LOAD)
      counters.add_running(track->partition.load(std::memory_order_relaxed));
  }
}

ActivityTimer::Activity ActivityTimer::foremost() const {
  int activity = kActivities - 1;
  while (activity > Counters::WAIT && engaged_[activity] == 0) --activity;
  return static_cast<Activity>(activity);
}

}  // namespace bsp::coord
