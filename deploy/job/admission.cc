#include "deploy/job/admission.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cctype>
#include <filesystem>

#include "coordinator/control/publishing.h"
#include "io/net/secret.h"
#include "io/storage/location.h"
#include "runtime/output/output_folder.h"
#include "runtime/plan/job_changes.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

// A URL has no lock of its own, so a folder of this user's stands in for it.
std::string lockable_folder(const std::string& output) {
  return io::is_url(output) ? state_folder() + "/outputs/" + io::to_hex(io::digest(output))
                            : output;
}

void make_checkpoint_folder(const std::string& folder) {
  try {
    make_private_folder(folder);
  } catch (const Error& error) {
    // Remote storage may be back in a moment.
    if (io::is_url(folder)) throw;
    refuse("--checkpoints: {}", error.what());
  }
}

bool is_bundled(const runtime::Plugin& plugin, const Program& program) {
  return std::filesystem::path(plugin.path()).parent_path() == program.installation() + "/lib/bsp";
}

// Only the user knows whether a new build of their own plugin still computes the same.
void check_changes(const std::string& job, const runtime::JobChanges& changes, bool is_bundled) {
  if (!changes.obstacles.empty()) {
    refuse("job {} has unfinished work, but {}; --fresh discards it", job,
           fmt::join(changes.obstacles, "; "));
  }
  if (changes.limits.empty() && changes.has_new_plugin && is_bundled) return;
  if (changes.limits.empty() && !changes.has_new_plugin)
    refuse("job {} has unfinished work, but its input has changed; --fresh discards it", job);
  refuse(
      "job {0} has unfinished work, but {1}. To go on from it, run `bsp-run checkpoint {0} DIR` "
      "(on a cluster, while the earlier command runs), and add `--from DIR --fresh` once; --fresh "
      "alone discards it",
      job, changes.limits.empty() ? "the plugin has changed" : changes.limits.front());
}

// Refuses unless the planned job can go on from that run, whose partitions it then takes over.
void fit_to_run(coord::JobSpec& planned, const EarlierRun& run, const JobRequest& request,
                runtime::Plugin& plugin) {
  const proto::Spec& old = run.spec;
  if (const auto difference = run.difference(request, old.fingerprint()))
    refuse("job {} has unfinished work, made with {}; --fresh discards it", old.job(), *difference);
  const auto begun = runtime::load_job_spec(old, old.checkpoints());
  if (old.fingerprint() != planned.spec.fingerprint()) {
    check_changes(old.job(),
                  begun ? runtime::changes_between(*begun, planned, plugin)
                        : runtime::JobChanges{{"its plugin, options or input have changed"}},
                  is_bundled(plugin, request.program));
  }
  if (begun) runtime::keep_input_plan(*begun, planned);
}

// Refuses if the output folder holds something that the job must not replace.
bool is_finished_already(const JobRequest& request, const std::string& fingerprint, bool resumes) {
  auto output = runtime::OutputFolder::examine(io::any_storage(), request.output);
  const bool is_this_job = output.finished && output.finished->fingerprint == fingerprint;
  if (is_this_job && !(request.fresh && request.overwrite))
    output.check_contents(io::any_storage(), request.output);
  if (is_this_job && output.is_whole && !resumes && !(request.fresh && request.overwrite))
    return true;
  // A run that has published has only to clean up, whatever has been put beside its output since.
  if (!output.foreign.empty() && !(resumes && is_this_job && output.is_whole)) {
    refuse(
        "{} holds files that bsp-run did not write, such as {}; move them, or choose another "
        "--output",
        request.output, output.foreign.front());
  }
  if (output.finished && !is_this_job && !request.overwrite) {
    refuse(
        "{} holds the result of a job with another plugin, other options or other input; "
        "--overwrite replaces it",
        request.output);
  }
  if (!output.edited.empty() && !request.overwrite) {
    refuse("{}/{} has been changed since it was written; --overwrite replaces it", request.output,
           output.edited);
  }
  return false;
}

}  // namespace

std::string job_name(const JobRequest& request, const proto::JobParameters& parameters) {
  if (!request.process.job.empty()) return request.process.job;
  // A rebuilt plugin or a grown input must find the old state, so neither changes the name.
  proto::JobParameters named = parameters;
  named.clear_plugin_checksum();
  named.clear_files();
  if (named.has_sweep()) named.mutable_sweep()->clear_at_once();
  named.set_partitions(request.parameters.partitions());
  const std::string key =
      io::digest(named.SerializeAsString(),
                 io::digest(request.input.SerializeAsString(), io::digest(request.output)));
  std::string app = parameters.app().substr(0, 32);
  std::erase_if(app, [](unsigned char c) { return std::isalnum(c) == 0; });
  return fmt::format("{}-{}", app.empty() ? "job" : app, io::to_hex(key.substr(0, 5)));
}

std::optional<std::string> EarlierRun::difference(const JobRequest& request,
                                                  const std::string& fingerprint) const {
  if (spec.fingerprint() != fingerprint)
    return "another plugin, other options or input that has changed since";
  if (spec.output() != request.output) return "--output " + spec.output();
  // Its commits name files there. A command that names no folder goes on with the run's own.
  const std::string& checkpoints = spec.checkpoints();
  if (!request.checkpoints.empty() && checkpoints != request.checkpoints + "/" + spec.run())
    return "--checkpoints " + checkpoints.substr(0, checkpoints.rfind('/'));
  return other_difference;
}

Action decide(const std::string& job, RunState state, const std::optional<std::string>& difference,
              bool fresh) {
  if (state == RunState::kOver) return Action::kStart;
  if (state == RunState::kResumable) return fresh ? Action::kStart : Action::kResume;
  if (difference)
    refuse("job {0} is running, with {1}; `bsp-run cancel {0}` ends it", job, *difference);
  return state == RunState::kSupervised ? Action::kAttach : Action::kResume;
}

Admission admit(const JobRequest& request, runtime::Plugin& plugin, coord::JobSpec planned,
                const EarlierRun& earlier, const std::function<std::optional<FileLock>()>& lock) {
  const std::string fingerprint = planned.spec.fingerprint();
  const auto difference = earlier.difference(request, fingerprint);
  Admission admission{
      .action = decide(earlier.spec.job(), earlier.state, difference, request.fresh),
      .job_spec = std::move(planned)};
  if (admission.action == Action::kAttach) return admission;
  if (admission.action == Action::kResume) {
    fit_to_run(admission.job_spec, earlier, request, plugin);
    admission.resumed = earlier.spec;
    admission.is_upgraded = difference.has_value();
  }
  admission.output_lock = lock();
  if (is_finished_already(request, fingerprint, admission.action == Action::kResume))
    admission.finished = finished_already(request, difference ? std::nullopt : earlier.outcome);
  return admission;
}

FileLock lock_output(const std::string& output) {
  io::Storage& storage = io::any_storage();
  if (const auto found = storage.stat(output); found && !found->is_folder)
    refuse("--output {} is a file, not a folder", output);
  const std::string folder = lockable_folder(output);
  try {
    storage.make_folders(folder);
  } catch (const Error& error) {
    refuse("--output: {}", error.what());
  }
  auto lock =
      FileLock::take(io::Descriptor::open(folder, O_RDONLY | O_DIRECTORY), FileLock::Wait::kNo);
  if (!lock) refuse("another job is writing to {}", output);
  return std::move(*lock);
}

Outcome finished_already(const JobRequest& request, const std::optional<Outcome>& last) {
  const bool has_summary = last && last->status == Status::kDone;
  return {Status::kDone, fmt::format("{}{} is finished already.\n",
                                     has_summary ? last->message : "", request.output)};
}

proto::Spec prepare_run(const JobRequest& request, const std::string& job,
                        const Admission& admission, const std::string& new_run) {
  const coord::JobSpec& job_spec = admission.job_spec;
  proto::Spec spec = job_spec.spec;
  spec.set_job(job);
  spec.set_output(request.output);
  spec.set_started_at(runtime::unix_seconds());
  *spec.mutable_settings() = request.settings;
  if (admission.action == Action::kResume) {
    spec.set_run(admission.resumed.run());
    spec.set_checkpoints(admission.resumed.checkpoints());
    spec.set_instruction_set(admission.resumed.instruction_set());
  } else {
    spec.set_run(new_run);
    spec.set_checkpoints(request.checkpoints.empty() ? coord::work_folder(spec)
                                                     : request.checkpoints + "/" + spec.run());
    if (request.instruction_set != 0) spec.set_instruction_set(request.instruction_set);
  }
  make_private_folder(coord::work_folder(spec));
  if (spec.checkpoints() != coord::work_folder(spec)) make_checkpoint_folder(spec.checkpoints());
  if (request.overwrite && io::is_url(spec.output()))
    io::any_storage().write_all(coord::work_folder(spec) + "/" + runtime::kOverwriteFile, "");
  if (!job_spec.input_plan.empty()) {
    *spec.mutable_input_plan() = coord::store_blob(
        io::any_storage(), spec.checkpoints(), runtime::kInputPlanFile, "", job_spec.input_plan);
  }
  return spec;
}

}  // namespace bsp::deploy
