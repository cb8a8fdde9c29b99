#include "deploy/backends/cluster/earlier_runs.h"

#include "coordinator/control/run_admin.h"
#include "deploy/backends/cluster/shared_files.h"
#include "deploy/job/cleanup.h"

namespace bsp::deploy {
namespace {

using coord::Task;

constexpr Duration kLingerLimit = 15s;

Task<std::vector<EarlierRun>> read_runs(RunClient& client) {
  std::vector<EarlierRun> runs;
  const std::vector<std::string> names = co_await client.tree().list(client.job_name());
  for (const std::string& name : names) {
    coord::Znodes run(client.tree().loop(), client.zk(), "/" + client.job_name() + "/" + name);
    const coord::Reply spec = co_await run.get("spec");
    const coord::Reply leader = co_await run.get("leader");
    const coord::Reply stored_outcome = co_await run.get("outcome");
    const std::vector<std::string> members = co_await run.list("members");
    const bool has_commits = co_await has_work(run);
    EarlierRun past{coord::parse<proto::Spec>(spec.data)};
    coord::check_format(past.spec.format(), run.path("spec"));
    past.spec.set_run(name);
    past.spec.clear_seal();
    if (stored_outcome.ok())
      past.outcome = from_stored(coord::parse<proto::Outcome>(stored_outcome.data));
    const bool is_over = past.outcome && past.outcome->is_final();
    // A run without `leader` is one that somebody had begun to remove.
    if (leader.ok() && !is_over && has_commits) past.state = RunState::kResumable;
    if (leader.ok() && !stored_outcome.ok() && !members.empty())
      past.state = RunState::kUnsupervised;
    runs.push_back(std::move(past));
  }
  co_return runs;
}

}  // namespace

Task<EarlierRun> read_current_run(RunClient& client) {
  const std::vector<EarlierRun> runs = co_await read_runs(client);
  if (runs.empty()) co_return EarlierRun();
  co_return *std::ranges::max_element(runs, {},
                                      [](const EarlierRun& run) { return run.spec.started_at(); });
}

Task<> await_no_members(RunClient& client, std::string run) {
  const std::string members = client.job_name() + "/" + run + "/members";
  io::Loop& loop = client.tree().loop();
  for (const Time until = loop.now() + kLingerLimit; loop.now() < until;) {
    const std::vector<std::string> names = co_await client.tree().list(members);
    if (names.empty()) co_return;
    coord::Signal gone(loop);
    const coord::Reply member = co_await client.tree().get(members + "/" + names.front(), &gone);
    if (member.ok()) co_await gone.wait_for(until - loop.now());
  }
}

Task<bool> has_work(coord::Znodes& run) {
  const std::vector<std::string> steps = co_await run.list("steps");
  const bool is_ending = co_await run.exists("ending");
  co_return !steps.empty() || is_ending;
}

Task<> discard_runs(RunClient& client) {
  const std::vector<EarlierRun> runs = co_await read_runs(client);
  for (const EarlierRun& run : runs) {
    // The leader is fenced first, and the spec, which names the files, goes last.
    co_await coord::remove_tree(client.tree(),
                                client.job_name() + "/" + run.spec.run() + "/leader");
    if (run.spec.has_output()) {
      remove_shared_files(run.spec);
      discard_files(run.spec);
    }
    co_await remove_run_znodes(client, run.spec.run());
  }
}

}  // namespace bsp::deploy
