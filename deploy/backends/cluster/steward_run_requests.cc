// The part of a steward run that carries out orders.
#include <fmt/core.h>

#include "coordinator/control/run_admin.h"
#include "deploy/backends/cluster/shared_files.h"
#include "deploy/backends/cluster/steward_run.h"
#include "deploy/job/admission.h"
#include "deploy/job/job_feed.h"
#include "deploy/job/run_commands.h"
#include "deploy/job/saved_checkpoint.h"
#include "runtime/plan/planning.h"
#include "runtime/watch/text.h"

namespace bsp::deploy {

using coord::Task;

void StewardRun::obey(const std::string& id, const StewardRequest& order) {
  if (!is_over_ && obeyed_.insert(id).second) spawn(answer(id, order));
}

Task<> StewardRun::answer(std::string id, StewardRequest order) {
  Outcome outcome;
  try {
    outcome.message = co_await carry_out(std::move(order));
  } catch (...) {
    const Error error = to_error(std::current_exception());
    outcome = {error.status(), error.what()};
  }
  journal_.write(event::Answer{id, outcome.status, outcome.message});
}

Task<std::string> StewardRun::carry_out(StewardRequest order) {
  std::string answer;
  if (order.verb == StewardRequest::kScale) {
    co_await scale_run(client_, order.number);
    wanted_workers_ = order.number;
    log(event::Command{"scale", "the user asked for " + watch::count_text(order.number, "worker")});
  } else if (order.verb == StewardRequest::kCancel) {
    log(event::Command{"cancel", "the user cancelled the job"});
    co_await cancel_run(client_);
  } else if (order.verb == StewardRequest::kStop) {
    const Outcome outcome{static_cast<Status>(order.number), order.text};
    co_await stop(outcome);
  } else if (order.verb == StewardRequest::kStatus) {
    answer = newest_.job + newest_.commit + newest_.sample;
  } else if (order.verb == StewardRequest::kCheckpoint) {
    uint64_t step = 0;
    co_await save_checkpoint(client_, order.text, &step);
    answer = std::to_string(step);
  } else if (order.verb == StewardRequest::kStore) {
    answer = co_await StoreRelay::carry_out(client_, order.text);
  } else if (order.verb == StewardRequest::kCheckInput) {
    co_await check_input();
  } else {
    refuse("the cluster's bsp-run is too old to {}", order.verb);
  }
  co_return answer;
}

// A launcher that attaches may not see the input, and so cannot tell whether it has changed.
Task<> StewardRun::check_input() {
  const auto differs = std::make_shared<std::optional<std::string>>();
  const io::Callback plan_again = [differs, spec = client_.spec(), app = options_.app,
                                   parse = options_.parse] {
    runtime::Plugin plugin = runtime::Plugin::load(open_shared_files(spec));
    const JobRequest request = parse(plugin);
    redirect_scorer(app, plugin);
    const coord::JobSpec job_spec =
        runtime::plan_job(io::any_storage(), plugin, request.parameters, request.input);
    *differs = EarlierRun{spec}.difference(request, job_spec.spec.fingerprint());
  };
  co_await coord::offload(loop_, client_.pool(), plan_again);
  if (*differs) refuse_running(client_.spec().job(), **differs);
}

}  // namespace bsp::deploy
