// How a leader shows that it lives, and notices that it is of no use. See also term.cc.
#include <fmt/core.h>

#include <algorithm>

#include "coordinator/control/leader_term.h"
#include "coordinator/control/run_admin.h"

namespace bsp::coord {

Task<> LeaderTerm::beat() {
  const Duration step_timeout(membership_.spec().settings().step_timeout_us());
  const auto on_pong =
      io::relay(host_.control.loop, lifetime_, [this] { update_watchdog_.reset(); });
  for (;;) {
    co_await sleep(host_.control.loop, membership_.peer_timeout() / 3);
    if (open_ && step_timeout > Duration() && !update_watchdog_) {
      update_watchdog_.emplace(host_.control.loop, step_timeout, [this, step_timeout] {
        spawn(
            close({Status::kFailed,
                   fmt::format(
                       "the app's code on the master has run for longer than --step-timeout ({} s)",
                       to_seconds(step_timeout)),
                   ErrorKind::kStepTimeout}));
      });
    }
    leader_loop_.post([on_pong](Leader&) { on_pong(); });
    const auto report = ops(Op::set("status", reporter_.brief().SerializeAsString()));
    co_await fence_.write(report);
  }
}

// Whether there are workers that we do not reach, and another master that might.
Task<bool> LeaderTerm::is_cut_off() {
  const std::vector<std::string> members = co_await membership_.znodes().list("members");
  const auto count = [&](std::string_view role) {
    return std::ranges::count_if(members,
                                 [role](const std::string& id) { return id.starts_with(role); });
  };
  co_return count("worker") > 0 && count("master") > 1 && heartbeats_.workers() == 0;
}

Task<> LeaderTerm::watch_workers() {
  // One sign may be a worker that is just connecting, or the one worker's own freeze.
  int signs = 0;
  Duration alone{};
  while (!ending_) {
    if (heartbeats_.workers() > 0) {
      signs = 0;
      alone = {};
      co_await heartbeats_.changed().wait();
      continue;
    }
    if (alone == Duration() && heartbeats_.recent_silences() > 1) signs = 1;
    const bool cut_off = co_await is_cut_off();
    signs = cut_off ? signs + 1 : 0;
    if (signs > (heartbeats_.recent_silences() > 1 ? 1 : 2)) {
      host_.events.emit(event::Resigned{epoch(), "reaches no worker"});
      co_return co_await step_down(End::kResigned);
    }
    const std::optional<uint32_t> wanted =
        co_await read_wanted_workers(membership_.znodes(), nullptr);
    if (wanted == 0) alone = {};
    if (alone >= membership_.give_up_after()) {
      throw Error(Status::kUnavailable,
                  fmt::format("no worker has reached the leader for {} s", to_seconds(alone)));
    }
    const Duration pause = membership_.peer_timeout() / 2;
    const bool changed = co_await heartbeats_.changed().wait_for(pause);
    if (!changed) alone += pause;
  }
}

}  // namespace bsp::coord
