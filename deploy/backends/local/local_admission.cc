#include "deploy/backends/local/local_admission.h"

#include "coordinator/control/publishing.h"
#include "deploy/job/admission.h"
#include "deploy/job/job_feed.h"
#include "deploy/job/run_client.h"
#include "io/net/secret.h"
#include "io/storage/location.h"

namespace bsp::deploy {
namespace {

std::string read_secret(const std::string& path) {
  io::Secret::read(path);
  return *io::local_storage().read_all(path);
}

// Why the state in the folder is not this command's, if it is not.
std::optional<std::string> mismatch(const JobRequest& request, const JobFolder& folder,
                                    const std::string& fingerprint) {
  const proto::Spec old = folder.spec().value();
  if (auto differs = difference(old, request, fingerprint)) return differs;
  const std::string zk =
      folder.has(JobFolder::kEmbedded) ? "" : folder.read(JobFolder::kEnsemble).value_or("");
  if (zk != request.process.zk) return zk.empty() ? "the embedded ZooKeeper" : "--zk " + zk;
  if (!request.process.secret_file.empty() &&
      folder.read(JobFolder::kSecret) != read_secret(request.process.secret_file)) {
    return "another secret";
  }
  return std::nullopt;
}

// Writes what the processes and later commands need. The spec comes last: it says that there is a
// run.
void prepare(const JobRequest& request, const JobFolder& folder, const coord::JobSpec& job_spec) {
  io::Storage& storage = io::local_storage();
  const auto old = folder.spec();
  if (!old) {
    if (!request.process.secret_file.empty()) {
      folder.write(JobFolder::kSecret, read_secret(request.process.secret_file));
      folder.remove(JobFolder::kAlias);
    } else if (!folder.has(JobFolder::kSecret)) {
      folder.write(JobFolder::kSecret, io::to_hex(io::random_bytes(io::kKeyBytes)));
    }
    if (request.process.zk.empty()) {
      storage.make_folder(folder.path(JobFolder::kEmbedded));
    } else {
      folder.write(JobFolder::kEnsemble, request.process.zk);
    }
  }
  const proto::Spec spec =
      prepare_run(request, folder.job(), job_spec, old, io::to_hex(io::random_bytes(8)));
  if (!io::is_url(spec.output())) storage.create(coord::work_folder(spec) + "/" + kLocalRunFile);
  if (!job_spec.input_plan.empty()) {
    storage.create(folder.path(runtime::kInputPlanFile))->append(job_spec.input_plan);
  }
  FeedWriter::clear(folder);
  storage.make_folder(folder.path(runtime::kLogFolder));
  folder.write(runtime::kSpecFile, spec.SerializeAsString());
  folder.set_outcome(std::nullopt);
  folder.remove(JobFolder::kCluster);
}

}  // namespace

std::variant<Admitted, AlreadyRunning, Busy, Outcome> admit(const JobRequest& request,
                                                            const JobFolder& folder,
                                                            const coord::JobSpec& job_spec,
                                                            runtime::Plugin& plugin) {
  const std::string& fingerprint = job_spec.spec.fingerprint();
  const FileLock all = JobFolder::lock_all();
  auto job_lock = folder.lock(FileLock::Wait::kNo);
  const auto old = folder.spec();
  const auto differs = old ? mismatch(request, folder, fingerprint) : std::nullopt;
  if (!job_lock) {
    if (folder.outcome() || !old) return Busy{};
    if (differs) refuse_running(folder.job(), *differs);
    return AlreadyRunning{};
  }
  const bool resumes = old && folder.is_unfinished() && !request.fresh;
  const coord::JobSpec admitted =
      resumes ? job_spec_to_resume(*old, mismatch(request, folder, old->fingerprint()), job_spec,
                                   plugin)
              : job_spec;
  FileLock output_lock = lock_output(request.output);
  if (is_finished_already(request, fingerprint, resumes)) {
    remove_orphaned_runs(request.output);
    return finished_already(request, differs || !old ? std::nullopt : folder.outcome());
  }
  if (!resumes) discard_run(folder);
  prepare(request, folder, admitted);
  return Admitted{std::move(*job_lock), std::move(output_lock), resumes, resumes && differs};
}

}  // namespace bsp::deploy
