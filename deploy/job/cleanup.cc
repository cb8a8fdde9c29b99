#include "deploy/job/cleanup.h"

#include <algorithm>
#include <set>

#include "coordinator/control/publishing.h"
#include "deploy/job/run_client.h"
#include "io/storage/location.h"
#include "runtime/output/output_folder.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

constexpr Duration kDiscardLimit = 5s;
constexpr int kForgottenAtOnce = 4;

}  // namespace

void remove_unneeded_files(const proto::Spec& spec, Status status, bool is_resumable,
                           runtime::ReportPage::Factory make_page) {
  io::Storage& storage = io::any_storage();
  // A resumed run may have been done already, and have had its folders made again.
  if (status == Status::kDone) return coord::remove_run_files(storage, spec);
  const auto page = make_page != nullptr ? make_page() : nullptr;
  const std::string log = runtime::merge_segments(storage, coord::work_folder(spec), "",
                                                  [&page](const coord::Event& event) {
                                                    if (page) page->add(event);
                                                  });
  if (!is_resumable) coord::remove_run_files(storage, spec);
  // The log must not replace that of an earlier result.
  if (log.empty() || storage.stat(spec.output() + "/" + coord::kSuccessFile)) return;
  // The work folder marks the log as ours.
  storage.make_folders(spec.output() + "/" + coord::kWorkFolder);
  const auto present = runtime::OutputFolder::examine(storage, spec.output());
  const auto is_result = [](const std::string& name) {
    return name != runtime::kEventsFile && name != runtime::kPageFile;
  };
  // A job that was stopped while it published has put its own log there.
  if (std::ranges::any_of(present.ours, is_result)) return;
  std::vector<std::pair<std::string, std::string>> files{{runtime::kEventsFile, log}};
  if (page && std::ranges::count(present.foreign, runtime::kPageFile) == 0)
    files.emplace_back(runtime::kPageFile, page->html());
  // They are written in the run's own folder, so that a partial file is removed with it.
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
  // A URL has no lock, so another machine may be running a job there.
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
    // Without _SUCCESS the folder holds a log or half an output, which only the work folder marks
    // as ours.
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

void discard_znodes(const JobFolder& folder, const Warn& warn) {
  try {
    io::UvLoop loop;
    RunClient client(loop, folder);
    client.run(remove_run_znodes(client, client.spec().run()), kDiscardLimit);
  } catch (const Error& error) {
    // That ensemble may be gone for good, which must not keep the job from starting on another.
    warn(fmt::format("leaving the znodes of an earlier run of {}: {}", folder.job(), error.what()));
  }
}

void discard_run(const JobFolder& folder, const Warn& warn) {
  const auto spec = folder.spec();
  if (spec && !folder.has(JobFolder::kEmbedded) && folder.has(JobFolder::kEnsemble))
    discard_znodes(folder, warn);
  if (spec && !io::is_url(spec->output()) && !io::is_url(spec->checkpoints())) {
    discard_files(*spec);
  } else if (spec && folder.is_unfinished()) {
    // A run that is over has removed its remote files. The environment may now name another server.
    try {
      discard_files(*spec);
    } catch (const Error& error) {
      warn(
          fmt::format("leaving the files of an earlier run of {}: {}", folder.job(), error.what()));
    }
  }
  for (const char* name : {runtime::kSpecFile, runtime::kInputPlanFile, JobFolder::kEnsemble,
                           JobFolder::kEmbedded, JobFolder::kCommitted}) {
    folder.remove(name);
  }
}

void forget_old_jobs(const std::string& ensemble_in_use, const Warn& warn) {
  int left = kForgottenAtOnce;
  for (const JobFolder& folder : JobFolder::all()) {
    if (folder.time_since_outcome().value_or(Duration()) < kRememberedFor || folder.is_unfinished())
      continue;
    if (!folder.has(JobFolder::kEmbedded) &&
        folder.read(JobFolder::kEnsemble).value_or(ensemble_in_use) != ensemble_in_use)
      continue;
    const FileLock all = JobFolder::lock_all();
    const auto lock = folder.lock(FileLock::Wait::kNo);
    if (!lock || folder.is_unfinished()) continue;
    discard_run(folder, warn);
    folder.remove("");
    if (--left == 0) return;
  }
}

}  // namespace bsp::deploy
