#include "deploy/job/saved_checkpoint.h"

#include <fmt/core.h>

#include "coordinator/control/commit_log.h"
#include "deploy/job/job_feed.h"
#include "deploy/job/path_checks.h"
#include "runtime/plan/job_changes.h"
#include "runtime/process/process.h"
#include "runtime/sweep/trial_files.h"
#include "runtime/worker/shard_files.h"

namespace bsp::deploy {
namespace {

// A running job may drop a commit while it is being copied.
constexpr int kMostAttempts = 20;

coord::Task<std::optional<coord::BlobContents>> read_commit(RunClient& client, std::string name) {
  const coord::Reply node = co_await client.znodes().get(name);
  if (!node.ok()) co_return std::nullopt;
  co_return co_await coord::read_blob(client.znodes(), client.pool(), io::any_storage(),
                                      client.spec().checkpoints(),
                                      coord::parse<proto::Blob>(node.data));
}

proto::Blob store(const std::string& folder, const std::string& name,
                  const coord::BlobContents& contents) {
  return coord::store_blob(io::any_storage(), folder, name, contents.head, *contents.body);
}

bool copy_shards(const std::string& from, const std::string& to, const proto::Progress& progress) {
  return runtime::ShardFolder(io::any_storage(), from).copy_to(to, progress.shard_files());
}

// What a job that starts from the checkpoint is compared with.
proto::Spec description_of(const proto::Spec& spec, const std::string& folder) {
  const auto job_spec = runtime::load_job_spec(spec, spec.checkpoints());
  if (!job_spec) {
    throw Error(Status::kFailed, "the input plan of job {} is gone from {}", spec.job(),
                spec.checkpoints());
  }
  proto::Spec description;
  *description.mutable_parameters() = spec.parameters();
  *description.mutable_defaults() = spec.defaults();
  *description.mutable_stored_types() = spec.stored_types();
  if (spec.has_input_plan()) {
    *description.mutable_input_plan() = coord::store_blob(
        io::any_storage(), folder, runtime::kInputPlanFile, "", job_spec->input_plan);
  }
  return description;
}

// Copies the checkpoint into the run's own folder.
std::vector<coord::InitialCommit> initial_commits_from(const std::string& folder,
                                                       const proto::Spec& spec) {
  const coord::NewestCommits start = runtime::read_checkpoint(folder, spec.parameters());
  const proto::Progress& progress = start.newest.value().progress;
  if (!copy_shards(folder, spec.checkpoints(), progress))
    runtime::refuse_damaged_checkpoint(folder);
  runtime::TrialFiles(io::any_storage(), folder).copy_to(spec.checkpoints());
  proto::Blob state =
      store(spec.checkpoints(), "e0-state", {progress.SerializeAsString(), start.newest->body});
  coord::name_shard_files(progress, state);
  std::vector<coord::InitialCommit> initial_commits{{coord::step_znode(progress.step()), state}};
  if (start.layout)
    initial_commits.push_back(
        {"layout", store(spec.checkpoints(), "e0-layout", {"", start.layout})});
  return initial_commits;
}

}  // namespace

coord::Task<> save_checkpoint(RunClient& client, std::string folder, uint64_t* step) {
  io::Storage& storage = io::any_storage();
  check_outside_output(folder, folder, client.spec().output());
  if (!storage.list(folder).empty()) refuse("{} is not empty", folder);
  co_await coord::request_commit(client.znodes(), client.spec().settings());
  std::optional<coord::BlobContents> state;
  proto::Progress progress;
  for (int attempt = 0; !state; ++attempt) {
    const std::vector<std::string> steps = co_await coord::list_steps(client.znodes());
    if (steps.empty() || attempt == kMostAttempts)
      throw Error(Status::kFailed, "job {} has no committed step to save", client.spec().job());
    state = co_await read_commit(client, steps[steps.size() - 1 - attempt / 2 % steps.size()]);
    if (!state) continue;
    progress = coord::parse<proto::Progress>(state->head);
    storage.make_folders(folder);
    if (!copy_shards(client.spec().checkpoints(), folder, progress)) state.reset();
  }
  runtime::TrialFiles(storage, client.spec().checkpoints()).copy_to(folder);
  const auto layout = co_await read_commit(client, "layout");

  proto::SavedCheckpoint saved;
  saved.set_format(coord::kStoredFormat);
  saved.set_fingerprint(client.spec().fingerprint());
  saved.set_plugin_checksum(client.spec().parameters().plugin_checksum());
  *saved.mutable_spec() = description_of(client.spec(), folder);
  saved.set_step(*step = progress.step());
  *saved.mutable_state() = store(folder, "state", *state);
  if (layout) *saved.mutable_layout() = store(folder, "layout", *layout);
  storage.write_all(folder + "/" + runtime::kCheckpointIndex, saved.SerializeAsString());

  runtime::EventLog log(/*launcher_socket=*/-1);
  client.open_segment(log, "command");
  log.emit(
      event::Command{"checkpoint", fmt::format("the user saved step {} in {}", *step, folder)});
  log.flush();
}

coord::Task<> read_commits(RunClient& client, uint64_t before, coord::NewestCommits* recovered) {
  const auto layout = co_await read_commit(client, "layout");
  if (layout) recovered->layout = layout->body;
  std::vector<std::string> steps = co_await coord::list_steps(client.znodes());
  for (; !steps.empty() && !recovered->newest; steps.pop_back()) {
    const auto state = co_await read_commit(client, steps.back());
    if (!state) continue;
    const auto progress = coord::parse<proto::Progress>(state->head);
    if (progress.step() < before) recovered->newest = {progress, state->body};
  }
}

coord::Task<> open_run(RunClient& client, uint32_t workers, std::string from) {
  std::vector<coord::InitialCommit> initial_commits;
  if (!from.empty()) initial_commits = initial_commits_from(from, client.spec());
  co_await coord::open_run(client.tree(), client.run_name(), client.spec(), client.secret(),
                           workers, std::move(initial_commits));
}

}  // namespace bsp::deploy
