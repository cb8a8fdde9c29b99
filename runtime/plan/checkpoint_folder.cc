#include "runtime/plan/checkpoint_folder.h"

#include <fmt/format.h>

#include "io/table/columns/messages.h"
#include "runtime/app/loaded_app.h"
#include "runtime/plan/job_changes.h"
#include "runtime/plan/released_checkpoint.h"

namespace bsp::runtime {
namespace {

proto::SavedCheckpoint read_index(const std::string& folder) {
  auto saved = coord::parse<proto::SavedCheckpoint>(
      io::any_storage().read_all(folder + "/" + kCheckpointIndex).value_or(""));
  if (!saved.has_state()) refuse("--from: {} holds no checkpoint", folder);
  coord::check_format(saved.format(), folder);
  return saved;
}

coord::BlobContents read_whole_blob(const std::string& folder, const proto::Blob& blob) {
  auto contents = coord::load_blob(io::any_storage(), folder, blob);
  if (!contents) refuse_damaged_checkpoint(folder);
  return std::move(*contents);
}

coord::JobSpec job_that_saved(const std::string& folder, const proto::SavedCheckpoint& saved,
                              const coord::JobSpec& now, Plugin& plugin) {
  auto job = saved.has_spec() ? load_job_spec(saved.spec(), folder)
                              : find_released_job(saved, now, plugin);
  if (job) return std::move(*job);
  if (saved.has_spec()) refuse_damaged_checkpoint(folder);
  refuse(
      "--from: {} was saved by a job with another app, other options or other input. Release 0.1.0 "
      "did not record which: repeat that job's command, on files with the same paths and times",
      folder);
}

// Where the types were not recorded, State must at least be stored again as it was read.
bool reads_back(const detail::App& app, std::string_view stored) {
  try {
    const detail::ValuePtr state = app.make(detail::App::Kind::kState);
    state->load(stored);
    std::string again;
    encode(*state, again);
    return again.starts_with(stored) &&
           again.find_first_not_of('\0', stored.size()) == std::string::npos;
  } catch (const std::exception&) {
    return false;
  }
}

bool was_cut_off(const proto::SavedCheckpoint& saved, const proto::Progress& progress) {
  return progress.stage() == proto::Progress::LIMIT &&
         progress.step() == saved.spec().parameters().step_limit();
}

// Why the job cannot have other limits from here on, if it cannot.
std::optional<std::string> obstacle_to_limits(const std::string& folder,
                                              const proto::SavedCheckpoint& saved,
                                              const proto::Progress& progress,
                                              const proto::JobParameters& old,
                                              const proto::JobParameters& now) {
  if (!io::any_storage().list(folder + "/trials").empty())
    return "some trials have finished already, and all must be alike";
  if (progress.stage() >= proto::Progress::CONVERGED && !was_cut_off(saved, progress))
    return "the job had taken its last step";
  const uint64_t was = std::max(old.step_limit(), old.sweep().step_limit());
  const uint64_t is = std::max(now.step_limit(), now.sweep().step_limit());
  // An app may need to see its last step coming.
  const uint64_t least = progress.step() + 2;
  if (is == 0 || (was != 0 && is >= was) || is >= least) return std::nullopt;
  return fmt::format("the checkpoint is of step {}, so --steps must be at least {}",
                     progress.step(), least);
}

}  // namespace

void refuse_damaged_checkpoint(const std::string& folder) {
  refuse("--from: the checkpoint in {} is damaged", folder);
}

void accept_checkpoint(const std::string& folder, Plugin& plugin, coord::JobSpec& job_spec) {
  const proto::SavedCheckpoint saved = read_index(folder);
  const coord::JobSpec old = job_that_saved(folder, saved, job_spec, plugin);
  const proto::JobParameters& parameters = job_spec.spec.parameters();
  JobChanges changes = changes_between(old, job_spec, plugin);
  const coord::BlobContents state = read_whole_blob(folder, saved.state());
  if (changes.obstacles.empty() && old.spec.stored_types().empty() && !parameters.has_sweep() &&
      !reads_back(plugin.app(), *state.body))
    changes.obstacles.emplace_back("the fields of State have changed");
  if (!changes.obstacles.empty())
    refuse("--from: {} was saved by another job: {}", folder, fmt::join(changes.obstacles, "; "));
  if (!changes.limits.empty()) {
    const auto progress = coord::parse<proto::Progress>(state.head);
    if (const auto why =
            obstacle_to_limits(folder, saved, progress, old.spec.parameters(), parameters))
      refuse("--from: {}, but {}", fmt::join(changes.limits, "; "), *why);
  }
  keep_input_plan(old, job_spec);
}

coord::Recovered read_checkpoint(const std::string& folder,
                                 const proto::JobParameters& parameters) {
  const proto::SavedCheckpoint saved = read_index(folder);
  coord::Recovered recovered;
  if (saved.has_layout()) recovered.layout = read_whole_blob(folder, saved.layout()).body;
  const coord::BlobContents state = read_whole_blob(folder, saved.state());
  auto progress = coord::parse<proto::Progress>(state.head);
  if (was_cut_off(saved, progress) && progress.step() != parameters.step_limit())
    progress.set_stage(proto::Progress::RUNNING);
  recovered.newest = {std::move(progress), state.body};
  return recovered;
}

coord::Recovered recover_checkpoint(const std::string& folder, Plugin& plugin,
                                    coord::JobSpec& job_spec) {
  accept_checkpoint(folder, plugin, job_spec);
  if (job_spec.spec.parameters().has_sweep())
    refuse("--from: in one process, a sweep starts from the first step");
  if (plugin.app().traits().is_stateful)
    refuse("--from: in one process, partitions that keep state start from the first step");
  return read_checkpoint(folder, job_spec.spec.parameters());
}

}  // namespace bsp::runtime
