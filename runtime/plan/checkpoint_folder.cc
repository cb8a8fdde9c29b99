#include "runtime/plan/checkpoint_folder.h"

#include <fmt/format.h>

#include <map>
#include <optional>

#include "io/table/columns/messages.h"
#include "io/table/input.h"
#include "runtime/app/loaded_app.h"
#include "runtime/plan/job_changes.h"
#include "runtime/plan/planning.h"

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

// None if 0.1.0 would have refused the input or its options.
std::optional<std::string> plan_as_released(const std::string& bytes) {
  auto today = coord::parse<proto::InputPlan>(bytes);
  proto::InputOptions& options = *today.mutable_options();
  options.clear_time_parts();
  options.clear_edges();
  if (options.use() == proto::InputOptions::EDGES) options.set_use(proto::InputOptions::LINES);
  if (options.use() == proto::InputOptions::WEIGHTED) options.set_use(proto::InputOptions::TABLE);
  try {
    proto::InputPlan plan =
        io::plan_input(io::any_storage(), options, today.partitions(), /*plan_version=*/1);
    plan.mutable_models()->Swap(today.mutable_models());
    return plan.SerializeAsString();
  } catch (const Error& error) {
    if (error.status() != Status::kBadInput) throw;
    return std::nullopt;
  }
}

// Tries the values that a limit may have had, until the job has the fingerprint.
class LimitSearch {
 public:
  LimitSearch(const coord::JobSpec& job, const std::string& fingerprint)
      : job_(job), fingerprint_(fingerprint) {}

  std::optional<coord::JobSpec> over_steps(uint64_t least) const {
    return search(least, [](proto::JobParameters& parameters, std::optional<uint64_t> limit) {
      if (parameters.has_sweep()) {
        proto::Sweep& sweep = *parameters.mutable_sweep();
        limit ? sweep.set_step_limit(*limit) : sweep.clear_step_limit();
      } else {
        limit ? parameters.set_step_limit(*limit) : parameters.clear_step_limit();
      }
    });
  }

  // Parameters list the options in the app's order, and omit those that have their default.
  std::optional<coord::JobSpec> over_option(const Flag& varied, Plugin& plugin) const {
    std::map<std::string, std::string> given;
    for (const auto& flag : job_.spec.parameters().flags()) given[flag.name()] = flag.value();
    return search(1, [&](proto::JobParameters& parameters, std::optional<uint64_t> limit) {
      given.erase(varied.name());
      if (limit) given[varied.name()] = std::to_string(*limit);
      parameters.clear_flags();
      for (const Flag& flag : plugin.flags()) {
        if (given.contains(flag.name()))
          set_name_and_value(*parameters.add_flags(), flag.name(), given.at(flag.name()));
      }
    });
  }

 private:
  template <class SetLimit>
  std::optional<coord::JobSpec> search(uint64_t least, SetLimit set_limit) const {
    // About a second of hashing.
    constexpr uint64_t kBytes = uint64_t{512} << 20;
    constexpr uint64_t kBytesPerTry = 2048;
    const uint64_t tries =
        kBytes / (job_.input_plan.size() + job_.spec.parameters().ByteSizeLong() + kBytesPerTry);
    coord::JobSpec job = job_;
    for (uint64_t at = 0; at <= tries; ++at) {
      set_limit(*job.spec.mutable_parameters(),
                at == 0 ? std::nullopt : std::optional(least + at - 1));
      if (fingerprint_of(job) == fingerprint_) return job;
    }
    return std::nullopt;
  }

  const coord::JobSpec& job_;
  const std::string& fingerprint_;
};

// Release 0.1.0 saved only the fingerprint of a checkpoint's job. This finds that job if it is
// `now` as 0.1.0 would have planned it, with at most one other limit on its length.
std::optional<coord::JobSpec> find_released_job(const proto::SavedCheckpoint& saved,
                                                const coord::JobSpec& now, Plugin& plugin) {
  coord::JobSpec job;
  proto::JobParameters& parameters = *job.spec.mutable_parameters() = now.spec.parameters();
  parameters.clear_files();
  parameters.set_plugin_checksum(saved.plugin_checksum());
  if (!now.input_plan.empty()) {
    auto plan = plan_as_released(now.input_plan);
    if (!plan) return std::nullopt;
    job.input_plan = std::move(*plan);
  }
  if (fingerprint_of(job) == saved.fingerprint()) return job;
  const LimitSearch search(job, saved.fingerprint());
  for (const Flag& flag : plugin.flags()) {
    if (!flag.is_limiting_length()) continue;
    if (auto found = search.over_option(flag, plugin)) return found;
  }
  return search.over_steps(parameters.has_sweep() ? 1 : saved.step());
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

coord::NewestCommits read_checkpoint(const std::string& folder,
                                     const proto::JobParameters& parameters) {
  const proto::SavedCheckpoint saved = read_index(folder);
  coord::NewestCommits recovered;
  if (saved.has_layout()) recovered.layout = read_whole_blob(folder, saved.layout()).body;
  const coord::BlobContents state = read_whole_blob(folder, saved.state());
  auto progress = coord::parse<proto::Progress>(state.head);
  if (was_cut_off(saved, progress) && progress.step() != parameters.step_limit())
    progress.set_stage(proto::Progress::RUNNING);
  recovered.newest = {std::move(progress), state.body};
  return recovered;
}

coord::NewestCommits recover_checkpoint(const std::string& folder, Plugin& plugin,
                                        coord::JobSpec& job_spec) {
  accept_checkpoint(folder, plugin, job_spec);
  if (job_spec.spec.parameters().has_sweep())
    refuse("--from: in one process, a sweep starts from the first step");
  if (plugin.app().traits().is_stateful)
    refuse("--from: in one process, partitions that keep state start from the first step");
  return read_checkpoint(folder, job_spec.spec.parameters());
}

}  // namespace bsp::runtime
