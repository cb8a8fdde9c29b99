#include "runtime/master/staging.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "bsp/output.h"
#include "coordinator/control/publishing.h"
#include "coordinator/protocol/events_from_proto.h"
#include "coordinator/protocol/leader/leader.h"
#include "io/base/checksum.h"
#include "io/storage/location.h"
#include "io/storage/object_store.h"
#include "runtime/app/app_output.h"
#include "runtime/output/output_folder.h"
#include "runtime/sweep/trial_files.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::runtime {
namespace {

std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json report_of(const proto::Spec& spec, const proto::Progress& progress, double earlier_seconds) {
  const proto::JobStatistics& statistics = progress.statistics();
  const double load = to_seconds(Duration(statistics.load_us()));
  const double steps = to_seconds(Duration(statistics.steps_us()));
  const double commit = to_seconds(Duration(statistics.commit_us()));
  // A job that began with --from has spent time that its log does not hold.
  const double total = std::max(earlier_seconds + unix_seconds() - spec.started_at(), load + steps);
  Json counters = Json::object();
  for (const auto& counter : progress.totals().counters())
    counters[counter.name()] = counter.value();
  return {{"format", coord::kStoredFormat},
          {"steps", progress.step()},
          {"partitions", spec.parameters().partitions()},
          {"seconds",
           {{"total", total},
            {"load", load},
            {"steps", steps},
            {"commit", commit},
            {"other", std::max(0.0, total - load - steps - commit)}}},
          {"failovers", statistics.failovers()},
          {"workers_lost", statistics.workers_lost()},
          {"spilled_bytes", statistics.spilled_bytes()},
          {"partitions_left_out", statistics.partitions_left_out()},
          {"counters", counters},
          {"peak_rss_bytes",
           {{"master", statistics.master_rss_bytes()}, {"worker", statistics.worker_rss_bytes()}}}};
}

std::string join_first(const std::vector<std::string>& items, size_t max_shown) {
  const size_t shown = items.size() > max_shown + 1 ? max_shown : items.size();
  std::string text = fmt::to_string(fmt::join(items.begin(), items.begin() + shown, ", "));
  return shown < items.size() ? fmt::format("{} and {} more", text, items.size() - shown) : text;
}

std::string describe_input(const LoadedApp& app) {
  if (!app.shape().has_input) return "";
  const Schema& schema = app.schema();
  std::vector<std::string> numbers;
  std::vector<std::string> gaps;
  for (const Column& column : schema.columns) {
    if (column.time == Column::Time::kPart) continue;
    if (column.type == Column::Type::kNumber && column.time == Column::Time::kNone)
      numbers.push_back(column.name);
    if (column.missing > 0) gaps.push_back(fmt::format("{} ({})", column.name, column.missing));
  }
  std::string text = fmt::format("Read {} rows", app.layout().rows());
  if (schema.sparse) text += fmt::format(" of {} sparse features", schema.sparse_features);
  if (schema.is_sample) text += fmt::format(", and took a sample of {}", schema.rows);
  text += ".\n";
  if (!numbers.empty() && !schema.sparse)
    text += fmt::format("  numbers: {}\n", join_first(numbers, 12));
  if (!gaps.empty()) text += fmt::format("  missing cells: {}\n", join_first(gaps, 12));
  for (const std::string& note : app.layout().notes()) text += fmt::format("  {}\n", note);
  return text;
}

class StagedOutput {
 public:
  StagedOutput(io::Storage& storage, const proto::Spec& spec, const std::string& folder)
      : storage_(storage),
        present_(OutputFolder::examine(storage, spec.output())),
        manifest_{spec.fingerprint(), spec.run()} {
    refuse_if_another_job_finished(spec);
    storage.make_folder(folder);
    ending_.set_folder(folder);
    for (const std::string& name : present_.ours) ending_.add_retired(name);
    refuse_if_foreign(coord::kSuccessFile);
    for (const io::FileInfo& file : storage.list(folder)) staged_sizes_[file.name] = file.size;
    if (present_.ours.empty()) return;
    Manifest old;
    for (const std::string& name : present_.ours) old.sizes[name] = 0;
    coord::prepare_retirement(storage, folder, old.to_json());
  }

  void write(const std::string& name, std::string bytes) {
    staged_sizes_["new-" + name] = bytes.size();
    add("new-" + name, name, io::checksum(bytes));
    unwritten_.emplace_back(path("new-" + name), std::move(bytes));
  }

  // The checkpoints may be in another store, and must outlast a master that dies here.
  void copy(const TrialFiles& from, const std::vector<Sweep::File>& files) {
    const auto staged = [](size_t index) { return fmt::format("trial-file-{}", index); };
    std::vector<uint64_t> sizes(files.size());
    io::for_each_file(ending_.folder(), files.size(), [&](size_t index) {
      const std::string bytes = from.read(files[index].checksum);
      storage_.write_all(path(staged(index)), bytes);
      sizes[index] = bytes.size();
    });
    for (size_t index = 0; index < files.size(); ++index) {
      const Sweep::File& file = files[index];
      refuse_if_foreign(file.trial);
      staged_sizes_[staged(index)] = sizes[index];
      add(staged(index), file.trial + "/" + file.name, file.checksum);
    }
  }

  void add(const std::string& staged, const std::string& name, uint64_t checksum) {
    if (manifest_.sizes.contains(name)) refuse_file_name(name);
    refuse_if_foreign(name);
    // NFS may list a folder from its cache.
    const auto listed = staged_sizes_.find(staged);
    const auto info = listed != staged_sizes_.end() ? io::FileInfo{.size = listed->second}
                                                    : storage_.stat(path(staged));
    if (!info)
      throw Error(Status::kUnavailable, "{} is missing; do all processes share the output folder?",
                  path(staged));
    if (info->size > io::kLargestCopy && storage_.object_store(path(staged)) != nullptr) {
      refuse(
          "{} is larger than {} GiB, the limit for an output file in S3; use "
          "more --partitions",
          name, io::kLargestCopy >> 30);
    }
    manifest_.sizes[name] = info->size;
    manifest_.checksums[name] = checksum;
    proto::Ending::File& file = *ending_.add_files();
    file.set_staged(staged);
    file.set_name(name);
  }

  proto::Ending seal(const std::string& summary) {
    io::for_each_file(ending_.folder(), unwritten_.size(), [this](size_t index) {
      storage_.write_all(unwritten_[index].first, unwritten_[index].second);
    });
    ending_.set_success(manifest_.to_json());
    ending_.set_summary(summary);
    storage_.write_all(path(coord::kSuccessFile), ending_.success());
    return ending_;
  }

 private:
  // A URL has no lock that would have kept out a job from another machine.
  void refuse_if_another_job_finished(const proto::Spec& spec) const {
    if (!io::is_url(spec.output()) || !present_.finished ||
        present_.finished->fingerprint == spec.fingerprint() ||
        storage_.stat(coord::work_folder(spec) + "/" + kOverwriteFile))
      return;
    throw Error(Status::kUnavailable,
                "another job has put its result into {} meanwhile; --overwrite replaces it",
                spec.output());
  }

  void refuse_if_foreign(const std::string& name) const {
    if (!std::ranges::binary_search(present_.foreign, name)) return;
    throw Error(Status::kUnavailable,
                "somebody else has put {} into the output folder; move it away", name);
  }

  std::string path(const std::string& staged) const { return ending_.folder() + "/" + staged; }

  io::Storage& storage_;
  OutputFolder present_;
  std::map<std::string, uint64_t> staged_sizes_;
  std::vector<std::pair<std::string, std::string>> unwritten_;  // Paths and bytes.
  Manifest manifest_;
  proto::Ending ending_;
};

void stage_log_and_reports(StagedOutput& stage, const LoadedApp& app,
                           const proto::Progress& progress, const coord::Event& finished) {
  const JobEnvironment& environment = app.environment();
  // This log is published only by a commit, which may be the last step's.
  std::string last_commit;
  for (const coord::Event& event : coord::commit_events(progress)) last_commit += event_line(event);
  environment.events.flush();
  const auto page = environment.make_page == nullptr ? nullptr : environment.make_page();
  const std::string log = merge_segments(environment.storage, coord::work_folder(app.spec()),
                                         last_commit, [&page](const coord::Event& event) {
                                           if (page) page->add(event);
                                         });
  const std::string last_line = event_line(finished);
  stage.write(kEventsFile, log + last_line);
  stage.write("report.json",
              text_of(report_of(app.spec(), progress, page ? page->earlier_seconds() : 0)));
  if (!page) return;
  page->add(coord::Event::parse(last_line).value());
  stage.write(kPageFile, page->html());
}

}  // namespace

proto::Ending stage_output(const LoadedApp& app, const detail::Value& state,
                           const proto::Progress& progress, coord::Epoch epoch,
                           const std::vector<std::string>& parts, const MetricHistory& history) {
  const proto::Spec& spec = app.spec();
  AppOutput output =
      finish_app(app, app.app(), state, app.context(progress.step()), progress.stage());

  io::Storage& storage = app.environment().storage;
  StagedOutput stage(storage, spec, coord::staging_folder(app.spec(), epoch));
  for (size_t partition = 0; partition < parts.size(); ++partition) {
    // A worker ends the name with the checksum.
    const std::string& staged = parts[partition];
    stage.add(staged, part_file_name(partition),
              std::strtoull(staged.c_str() + staged.rfind('-') + 1, nullptr, 16));
  }
  if (const Sweep* sweep = app.sweep())
    stage.copy(TrialFiles(storage, spec.checkpoints()), sweep->files(state));
  stage.write(kResultFile, std::move(output.result));
  for (Output::File& file : output.files) stage.write(file.name, std::move(file.bytes));
  if (const auto saved = app.sweep() ? std::nullopt : history.of_saved_model(output.figures)) {
    app.environment().events.emit(event::Result{saved->step, saved->values});
  }

  std::string summary = describe_input(app) + output.summary;
  if (!summary.empty() && !summary.ends_with('\n')) summary += '\n';
  if (progress.totals().counters_size() > 0) summary += "Counters:\n";
  for (const auto& counter : progress.totals().counters())
    summary += fmt::format("  {}: {}\n", counter.name(), counter.value());
  if (const uint64_t left_out = progress.statistics().partitions_left_out(); left_out > 0) {
    summary +=
        fmt::format("--min-ratio left out {} answers; {} says which.\n", left_out, kEventsFile);
  }
  stage_log_and_reports(stage, app, progress, finished_event(Status::kDone, summary));
  return stage.seal(summary);
}

}  // namespace bsp::runtime
