#include "runtime/job/checkpoint_folder.h"

#include <fmt/core.h>

#include "runtime/job/planning.h"

namespace bsp::runtime {
namespace {

proto::SavedCheckpoint read_index(const std::string& folder) {
  auto saved = coord::parse<proto::SavedCheckpoint>(
      io::any_storage().read_all(folder + "/" + kCheckpointIndex).value_or(""));
  if (!saved.has_state())
    throw Error(Status::kBadInput, fmt::format("--from: {} holds no checkpoint", folder));
  coord::check_format(saved.format(), folder);
  return saved;
}

}  // namespace

proto::SavedCheckpoint read_checkpoint(const std::string& folder, const std::string& fingerprint) {
  proto::SavedCheckpoint saved = read_index(folder);
  if (saved.fingerprint() != fingerprint) {
    throw Error(
        Status::kBadInput,
        fmt::format(
            "--from: {} was saved by a job with another plugin, other options or other input",
            folder));
  }
  return saved;
}

coord::BlobContents read_saved_blob(const std::string& folder, const proto::Blob& blob) {
  auto contents = coord::load_blob(io::any_storage(), folder, blob);
  if (!contents)
    throw Error(Status::kBadInput, fmt::format("--from: the checkpoint in {} is damaged", folder));
  return std::move(*contents);
}

coord::Recovered recover_checkpoint(const std::string& folder, const coord::Briefing& briefing) {
  const proto::SavedCheckpoint saved =
      read_checkpoint(folder, fingerprint_with(briefing, read_index(folder).plugin_checksum()));
  if (briefing.spec.recipe().has_sweep())
    throw Error(Status::kBadInput, "--from: in one process, a sweep starts from the first step");
  coord::Recovered recovered;
  if (saved.has_layout()) recovered.layout = read_saved_blob(folder, saved.layout()).body;
  const coord::BlobContents state = read_saved_blob(folder, saved.state());
  recovered.newest = {coord::parse<proto::Progress>(state.head), state.body};
  if (recovered.newest->progress.shard_files_size() > 0) {
    throw Error(Status::kBadInput,
                "--from: in one process, partitions that keep state start from the first step");
  }
  return recovered;
}

}  // namespace bsp::runtime
