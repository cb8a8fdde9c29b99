#include "deploy/backends/cluster/cluster_admission.h"

#include <fmt/core.h>

#include "deploy/backends/cluster/shared_files.h"
#include "deploy/job/admission.h"
#include "deploy/job/apps.h"
#include "deploy/job/cleanup.h"
#include "deploy/job/job_feed.h"
#include "deploy/job/path_checks.h"
#include "deploy/job/saved_checkpoint.h"
#include "io/storage/location.h"
#include "runtime/plan/planning.h"

namespace bsp::deploy {
namespace {

using coord::Task;

// The znode of a process that was killed lasts as long as its session.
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
    past.is_running = leader.ok() && !stored_outcome.ok() && !members.empty();
    past.has_work = leader.ok() && !is_over && has_commits;
    runs.push_back(std::move(past));
  }
  co_return runs;
}

// The run that the job's name stands for.
Task<std::optional<EarlierRun>> read_current_run(RunClient& client) {
  const std::vector<EarlierRun> runs = co_await read_runs(client);
  if (runs.empty()) co_return std::nullopt;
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

// The user's own machine may well have what the cluster lacks, so the error says whose it is.
template <class Work>
auto in_cluster(std::string_view preface, const StewardOptions& options, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    std::string message = error.what();
    for (size_t at = 0; (at = message.find(kLibraryPath, at)) != std::string::npos; ++at) {
      message.replace(at, std::string_view(kLibraryPath).size(),
                      names_a_file(options.app) ? options.app : "the --plugin");
    }
    throw Error(error.status(), fmt::format("{}{}", preface, message));
  }
}

// For a scorer that no launcher has sent.
std::string read_scorer(const std::string& path) {
  const auto bytes = io::local_storage().read_all(path);
  if (!bytes) refuse("--plugin: the cluster has no file " + path);
  return *bytes;
}

}  // namespace

Task<std::variant<AdmittedRun, Outcome>> admit_in_cluster(RunClient& client,
                                                          const StewardOptions& options,
                                                          std::string plugin, std::string new_run) {
  if (!plugin.empty()) hold_library(plugin);
  runtime::Plugin app = in_cluster("in the cluster, ", options, [&] {
    return load_app(names_a_file(options.app) ? kLibraryPath : options.app);
  });
  const JobRequest request = options.parse(app);
  if (const std::string scorer = redirect_scorer(options.app, app);
      !scorer.empty() && plugin.empty()) {
    plugin = read_scorer(scorer);
    hold_library(plugin);
  }
  coord::JobSpec job_spec = in_cluster("the cluster cannot read the input: ", options, [&] {
    return runtime::plan_job(io::any_storage(), app, request.parameters, request.input);
  });

  const std::string& job = options.process.job;
  check_paths(request, app, job, job_spec.input_plan);
  if (!request.from.empty()) runtime::accept_checkpoint(request.from, app, job_spec);

  std::optional<EarlierRun> earlier = co_await read_current_run(client);
  const bool differs = earlier && earlier->difference(request, job_spec.spec.fingerprint());
  // A previous steward of this submission has made that run, so --fresh has been applied already.
  const bool is_own = earlier && earlier->spec.run() == new_run && !differs;
  if (is_own) {
    earlier->is_running = true;
  } else if (earlier && earlier->is_running && (differs || request.fresh)) {
    co_await await_no_members(client, earlier->spec.run());
    earlier = co_await read_current_run(client);
  }

  const std::string cannot_write =
      fmt::format("the cluster cannot write the output to {}: ", request.output);
  Admission admission =
      admit(request, app, std::move(job_spec), earlier, [&]() -> std::optional<FileLock> {
        // A lock on this node would not keep other users of remote storage out.
        if (io::is_url(request.output)) return std::nullopt;
        return in_cluster(cannot_write, options, [&] { return lock_output(request.output); });
      });
  if (admission.finished || !admission.resumed) co_await discard_runs(client);
  if (admission.finished) co_return *admission.finished;

  AdmittedRun run{.resumes = admission.resumed && !is_own,
                  .output_lock = std::move(admission.output_lock)};
  in_cluster(cannot_write, options, [&] {
    run.spec = prepare_run(request, job, admission, new_run);
    write_shared_files(run.spec, options.app, plugin);
  });
  run.job = job_event(request, run.spec);
  std::vector<coord::InitialCommit> initial_commits;
  if (!request.from.empty() && !admission.resumed)
    initial_commits = initial_commits_from(request.from, run.spec);
  client.select_run(run.spec);
  co_await coord::open_run(client.tree(), client.run_name(), run.spec, client.secret(),
                           request.workers, std::move(initial_commits));
  const std::string deadline = request.deadline ? std::to_string(request.deadline->count()) : "";
  co_await put_znode(client.znodes(), kDeadlineNode, deadline);
  co_return std::move(run);
}

Task<> put_znode(coord::Znodes& run, std::string name, std::string data) {
  const auto create = coord::ops(coord::Op::create(name));
  const auto set = coord::ops(coord::Op::set(name, data));
  co_await run.write_with_retry(create);
  co_await run.write_with_retry(set);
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
