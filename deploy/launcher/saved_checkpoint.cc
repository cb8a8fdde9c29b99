#include "deploy/launcher/saved_checkpoint.h"

#include <fmt/core.h>

#include "coordinator/control/ledger.h"
#include "coordinator/control/publishing.h"
#include "deploy/launcher/job_feed.h"
#include "runtime/job/shard_files.h"
#include "runtime/process/event_log.h"
#include "runtime/sweep/trial_files.h"

namespace bsp::deploy {
namespace {

// A running job may drop a commit while it is being copied.
constexpr int kMostAttempts = 20;

coord::Task<std::optional<coord::BlobContents>> read_commit(RunClient& client, std::string name) {
  const coord::Reply node = co_await client.znodes().get(name);
  if (!node.ok()) co_return std::nullopt;
  coord::BlobReader reader(client.znodes(), client.pool(), io::any_storage(),
                           client.spec().checkpoints());
  co_return co_await reader.read(coord::parse<proto::Blob>(node.data));
}

proto::Blob store(const std::string& folder, const std::string& name,
                  const coord::BlobContents& contents) {
  return coord::store_blob(io::any_storage(), folder, name, contents.head, *contents.body);
}

bool copy_shards(const std::string& from, const std::string& to, const proto::Progress& progress) {
  return runtime::ShardFolder(io::any_storage(), from).copy_to(to, progress.shard_files());
}

}  // namespace

coord::Task<> save_checkpoint(RunClient& client, std::string folder, uint64_t* step) {
  io::Storage& storage = io::any_storage();
  if (!storage.list(folder).empty())
    throw Error(Status::kBadInput, fmt::format("{} is not empty", folder));
  co_await coord::request_commit(client.znodes(), client.spec().settings());
  std::optional<coord::BlobContents> state;
  proto::Progress progress;
  for (int attempt = 0; !state; ++attempt) {
    const std::vector<std::string> steps = co_await coord::list_steps(client.znodes());
    if (steps.empty() || attempt == kMostAttempts) {
      throw Error(Status::kFailed,
                  fmt::format("job {} has no committed step to save", client.spec().job()));
    }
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
  saved.set_plugin_checksum(client.spec().recipe().plugin_checksum());
  saved.set_step(*step = progress.step());
  *saved.mutable_state() = store(folder, "state", *state);
  if (layout) *saved.mutable_layout() = store(folder, "layout", *layout);
  storage.write_all(folder + "/" + runtime::kCheckpointIndex, saved.SerializeAsString());

  runtime::EventLog log(/*launcher_socket=*/-1);
  log.open_segment(storage, runtime::segment_path(coord::work_folder(client.spec()),
                                                  "command-" + io::to_hex(io::random_bytes(6))));
  log.emit(command_event("checkpoint", fmt::format("the user saved step {} in {}", *step, folder)));
  log.flush();
}

coord::Task<> read_commits(RunClient& client, uint64_t before, coord::Recovered* recovered) {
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

std::vector<coord::Seed> seeds_from(const std::string& folder, const proto::Spec& spec) {
  const proto::SavedCheckpoint saved = runtime::read_checkpoint(folder, spec.fingerprint());
  const auto copy = [&](const proto::Blob& blob, const std::string& file) {
    const coord::BlobContents contents = runtime::read_saved_blob(folder, blob);
    const auto progress = coord::parse<proto::Progress>(contents.head);
    if (!copy_shards(folder, spec.checkpoints(), progress))
      throw Error(Status::kBadInput,
                  fmt::format("--from: the checkpoint in {} is damaged", folder));
    proto::Blob copied = store(spec.checkpoints(), file, contents);
    coord::name_shard_files(progress, copied);
    return copied;
  };
  runtime::TrialFiles(io::any_storage(), folder).copy_to(spec.checkpoints());
  std::vector<coord::Seed> seeds{
      {fmt::format("steps/{}", saved.step()), copy(saved.state(), "e0-state")}};
  if (saved.has_layout()) seeds.push_back({"layout", copy(saved.layout(), "e0-layout")});
  return seeds;
}

}  // namespace bsp::deploy
