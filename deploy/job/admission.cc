#include "deploy/job/admission.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "coordinator/control/publishing.h"
#include "deploy/job/apps.h"
#include "deploy/watch/page/page.h"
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
    // A store may be back in a moment.
    if (io::is_url(folder)) throw;
    refuse("--checkpoints: {}", error.what());
  }
}

bool is_bundled(const runtime::Plugin& plugin) {
  return std::ranges::any_of(bundled_apps(),
                             [&](const auto& app) { return app.second == plugin.path(); });
}

// Only the user knows whether a new build of their own plugin still computes the same.
void check_changes(const std::string& job, const runtime::JobChanges& changes,
                   const runtime::Plugin& plugin) {
  if (!changes.obstacles.empty()) {
    refuse("job {} has unfinished work, but {}; --fresh discards it", job,
           fmt::join(changes.obstacles, "; "));
  }
  if (changes.limits.empty() && changes.has_new_plugin && is_bundled(plugin)) return;
  if (changes.limits.empty() && !changes.has_new_plugin)
    refuse("job {} has unfinished work, but its input has changed; --fresh discards it", job);
  refuse(
      "job {0} has unfinished work, but {1}. To go on from it, run `bsp-run checkpoint {0} DIR` "
      "(on a cluster, while the earlier command runs), and add `--from DIR --fresh` once; --fresh "
      "alone discards it",
      job, changes.limits.empty() ? "the plugin has changed" : changes.limits.front());
}

}  // namespace

std::string default_job_name(const JobRequest& request, const proto::JobParameters& parameters) {
  // Not what changes when the plugin is rebuilt or the input grows: those must find the old state.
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

std::optional<std::string> difference(const proto::Spec& old, const JobRequest& request,
                                      const std::string& fingerprint) {
  if (old.fingerprint() != fingerprint)
    return "another plugin, other options or input that has changed since";
  if (old.output() != request.output) return "--output " + old.output();
  // Its commits name files there. A command that names no folder goes on with the run's own.
  const std::string& checkpoints = old.checkpoints();
  if (!request.checkpoints.empty() && checkpoints != request.checkpoints + "/" + old.run())
    return "--checkpoints " + checkpoints.substr(0, checkpoints.rfind('/'));
  return std::nullopt;
}

void refuse_running(const std::string& job, const std::string& difference) {
  refuse("job {0} is running, with {1}; `bsp-run cancel {0}` ends it", job, difference);
}

coord::JobSpec job_spec_to_resume(const proto::Spec& old,
                                  const std::optional<std::string>& difference,
                                  coord::JobSpec job_spec, runtime::Plugin& plugin) {
  if (difference)
    refuse("job {} has unfinished work, made with {}; --fresh discards it", old.job(), *difference);
  const auto begun = runtime::load_job_spec(old, old.checkpoints());
  if (old.fingerprint() != job_spec.spec.fingerprint()) {
    check_changes(old.job(),
                  begun ? runtime::changes_between(*begun, job_spec, plugin)
                        : runtime::JobChanges{{"its plugin, options or input have changed"}},
                  plugin);
  }
  if (begun) runtime::keep_input_plan(*begun, job_spec);
  return job_spec;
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

Outcome finished_already(const JobRequest& request, const std::optional<Outcome>& last) {
  const bool has_summary = last && last->status == Status::kDone;
  return {Status::kDone, fmt::format("{}{} is finished already.\n",
                                     has_summary ? last->message : "", request.output)};
}

proto::Spec prepare_run(const JobRequest& request, const std::string& job,
                        const coord::JobSpec& job_spec, const std::optional<proto::Spec>& resumed,
                        const std::string& new_run) {
  proto::Spec spec = job_spec.spec;
  spec.set_job(job);
  spec.set_output(request.output);
  spec.set_started_at(runtime::unix_seconds());
  *spec.mutable_settings() = request.settings;
  if (resumed) {
    spec.set_run(resumed->run());
    spec.set_checkpoints(resumed->checkpoints());
    spec.set_instruction_set(resumed->instruction_set());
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

void leave_files(const proto::Spec& spec, Status outcome, bool is_resumable) {
  io::Storage& storage = io::any_storage();
  // A resumed run may have been done already, and have had its folders made again.
  if (outcome == Status::kDone) return coord::remove_run_files(storage, spec);
  const auto page = make_report_page();
  const std::string log =
      runtime::merge_segments(storage, coord::work_folder(spec), "", page.get());
  if (!is_resumable) coord::remove_run_files(storage, spec);
  // Not in the place of an earlier result.
  if (log.empty() || storage.stat(spec.output() + "/" + coord::kSuccessFile)) return;
  // The work folder is what marks the log as ours. And a log that a stopped job has published
  // stays.
  storage.make_folders(spec.output() + "/" + coord::kWorkFolder);
  const auto present = runtime::OutputFolder::examine(storage, spec.output());
  const auto is_result = [](const std::string& name) {
    return name != runtime::kEventsFile && name != runtime::kPageFile;
  };
  if (std::ranges::any_of(present.ours, is_result)) return;
  std::vector<std::pair<std::string, std::string>> files{{runtime::kEventsFile, log}};
  if (std::ranges::count(present.foreign, runtime::kPageFile) == 0)
    files.emplace_back(runtime::kPageFile, page->html());
  // In the run's own folder, so that a draft that cannot be finished is removed with that.
  const std::string work = coord::work_folder(spec);
  storage.make_folders(work);
  io::for_each_file(work, files.size(), [&](size_t index) {
    const auto& [name, bytes] = files[index];
    storage.write_all(work + "/" + name, bytes);
    storage.move(work + "/" + name, spec.output() + "/" + name, io::Storage::IfPresent::kReplace);
  });
  if (!is_resumable) storage.remove_if_empty(work);
}

void remove_orphaned_runs(const std::string& output) {
  // No lock says that a run at a URL has no processes.
  if (io::is_url(output)) return;
  io::Storage& storage = io::local_storage();
  const std::string work = output + "/" + coord::kWorkFolder;
  const std::vector<io::FileInfo> folders = storage.list(work);
  if (folders.empty()) return;
  std::set<std::string> known;
  for (const JobFolder& job : JobFolder::all()) {
    if (const auto spec = job.spec(); spec && job.is_unfinished()) known.insert(spec->run());
  }
  for (const io::FileInfo& folder : folders) {
    const std::string run = work + "/" + folder.name;
    if (!known.contains(folder.name) && storage.stat(run + "/" + kLocalRunFile))
      storage.remove(run);
  }
  storage.remove_if_empty(work);
}

void discard_files(const proto::Spec& spec) {
  io::Storage& storage = io::any_storage();
  if (storage.stat(coord::work_folder(spec))) {
    // Without _SUCCESS, what is there is a log or half an output, and only the staging says it is
    // ours.
    const auto output = runtime::OutputFolder::examine(storage, spec.output());
    if (!output.finished) {
      for (const std::string& name : output.ours) {
        storage.remove(spec.output() + "/" + name);
        if (const size_t slash = name.find('/'); slash != std::string::npos)
          storage.remove_if_empty(spec.output() + "/" + name.substr(0, slash));
      }
    }
  }
  coord::remove_run_files(storage, spec);
}

}  // namespace bsp::deploy
