// How a leader ends the job. The course of its term is in term.cc.
#include <fmt/core.h>

#include <algorithm>

#include "coordinator/control/leader_term.h"
#include "coordinator/control/publishing.h"
#include "coordinator/control/run_admin.h"

namespace bsp::coord {

// Any successor can take this up again at any point. The outcome comes last, so whoever sees it
// knows that nothing is left to do.
Task<bool> LeaderTerm::complete(proto::Ending ending) {
  const auto published = std::make_shared<bool>();
  const io::Callback move_files = [published, &storage = host_.storage,
                                   output = membership_.spec().output(), ending, epoch = epoch()] {
    *published = publish(storage, output, ending, epoch);
  };
  co_await offload(host_.control.loop, host_.control.pool, move_files);
  if (!*published) co_return false;
  co_await run_completion_hook(ending);
  co_await commit_log_.drop_state();
  // It needs no fence: once the steps are gone, no master goes back to them.
  co_await remove_store(membership_.znodes());
  const io::Callback remove_files = [&storage = host_.storage, spec = membership_.spec()] {
    remove_run_files(storage, spec);
  };
  co_await offload(host_.control.loop, host_.control.pool, remove_files);
  const Failure none{Status::kDone, ending.summary()};
  co_await close(none);
  co_return true;
}

Task<> LeaderTerm::run_completion_hook(proto::Ending ending) {
  if (membership_.lacks_input_plan()) {
    // The layout is dropped after the hook has returned, and the plan's file after that.
    const bool is_due = co_await membership_.znodes().exists("layout");
    if (!is_due) co_return;
    membership_.require_input_plan();
  }
  Signal returned(host_.control.loop);
  std::optional<Error> failure;
  const io::Lifetime lifetime;
  leader_loop_.complete(std::move(ending),
                        io::relay(host_.control.loop, lifetime, [&](std::optional<Error> error) {
                          failure = std::move(error);
                          returned.notify();
                        }));
  const Duration limit(membership_.spec().settings().step_timeout_us());
  if (limit == Duration()) {
    co_await returned.wait();
  } else if (const bool in_time = co_await returned.wait_for(limit); !in_time) {
    failure.emplace(Status::kFailed, "it has run for longer than --step-timeout",
                    ErrorKind::kStepTimeout);
  }
  if (!failure) co_return;
  throw Error(
      Status::kFailed,
      fmt::format("the output is complete, but the app's completed() failed: {}", failure->what()),
      failure->kind());
}

Task<> LeaderTerm::close(Failure outcome) {
  std::vector<Op> changes = ops_to_close_run(leadership_, outcome);
  if (outcome.status == Status::kDone)
    std::ranges::move(commit_log_.ops_to_remove("ending"), std::back_inserter(changes));
  co_await fence_.write(std::move(changes));
}

}  // namespace bsp::coord
