#include "deploy/backends/cluster/submission.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "coordinator/control/znodes.h"
#include "deploy/backends/cluster/shared_files.h"
#include "deploy/job/admission.h"
#include "deploy/job/apps.h"
#include "deploy/job/job_feed.h"
#include "io/net/secret.h"
#include "io/storage/storage.h"
#include "runtime/plugin/plugin.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

using Json = nlohmann::json;
using Pairs = std::vector<std::pair<std::string, std::string>>;
using Words = std::vector<std::string>;

constexpr uint64_t kMiB = uint64_t{1} << 20;
constexpr uint64_t kDefaultMemory = 1024 * kMiB;
constexpr uint64_t kStewardsMemory = 512 * kMiB;
constexpr Duration kCancelLimit = 60s;

// The budget leaves out code, stacks, sockets and what the app keeps for itself.
uint64_t container_for(uint64_t budget) { return (budget / 3 * 4 / kMiB + 129) * kMiB; }

void add(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

Words renewed(SubmissionRecord& record, Duration give_up) {
  record.id = io::to_hex(io::random_bytes(4));
  record.submitted_at = runtime::unix_seconds();
  return {"--job", record.job, "--submission",    record.id,
          "--zk",  record.zk,  "--give-up-after", fmt::format("{}", to_seconds(give_up))};
}

}  // namespace

SubmissionRecord SubmissionRecord::parse(const std::string& text) {
  try {
    const Json json = Json::parse(text);
    coord::check_format(json.at("format"), "the record of a submission");
    const auto settings = json.at("settings").get<Pairs>();
    return {json.at("on"),           {settings.begin(), settings.end()},
            json.at("job"),          json.at("id"),
            json.at("app"),          json.at("output"),
            json.at("zk"),           json.at("identity"),
            json.at("submitted_at"), json.at("is_first")};
  } catch (const Json::exception& error) {
    throw Error(Status::kFailed,
                std::string("the record of a submission is damaged: ") + error.what());
  }
}

std::string SubmissionRecord::to_text() const {
  const Json json{{"format", coord::kStoredFormat},
                  {"on", backend},
                  {"settings", Pairs(settings.begin(), settings.end())},
                  {"job", job},
                  {"id", id},
                  {"app", app},
                  {"output", output},
                  {"zk", zk},
                  {"identity", identity},
                  {"submitted_at", submitted_at},
                  {"is_first", is_first}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<SubmissionRecord> SubmissionRecord::recall(const std::string& job) {
  const auto text = JobFolder(job).read(JobFolder::kCluster);
  return text ? std::optional(parse(*text)) : std::nullopt;
}

void SubmissionRecord::remember() const {
  try {
    const FileLock all = JobFolder::lock_all();
    const JobFolder folder(job);
    make_private_folder(folder.path());
    if (!folder.has(runtime::kSpecFile) && folder.outcome()) {
      folder.set_outcome(std::nullopt);
      FeedWriter::clear(folder);
    }
    folder.write(JobFolder::kCluster, to_text());
  } catch (const Error&) {
    // Without a home to write to, later commands need --on, as they do on any other machine.
    return;
  }
}

void SubmissionRecord::forget(const std::string& job, const std::optional<Outcome>& end) {
  const JobFolder folder(job);
  if (!folder.has(JobFolder::kCluster)) return;
  const FileLock all = JobFolder::lock_all();
  folder.remove(JobFolder::kCluster);
  if (folder.has(runtime::kSpecFile)) return;
  if (end) return folder.set_outcome(end);
  FeedWriter::clear(folder);
  io::local_storage().remove_if_empty(folder.path());
}

BackendSettings overlaid(BackendSettings base, const BackendSettings& given) {
  std::erase_if(base, [&](const auto& entry) { return given.contains(entry.first); });
  base.insert(given.begin(), given.end());
  return base;
}

SubmissionDraft draft_submission(const JobRequest& request, runtime::Plugin& plugin) {
  const std::string& app = request.app;
  const std::string library = names_a_file(app) ? plugin.path() : redirect_scorer(app, plugin);
  proto::JobParameters parameters = request.parameters;
  plugin.describe(parameters);
  // The cluster has its own copy of a bundled app.
  if (!names_a_file(app)) parameters.clear_plugin_checksum();
  SubmissionDraft draft{.arguments = request.target.arguments};
  // A scorer that is not here may be in the image, or on a volume.
  if (!library.empty()) draft.library = io::local_storage().read_all(library).value_or("");
  draft.arguments.insert(
      draft.arguments.begin(),
      names_a_file(app) ? "./" + std::filesystem::path(app).filename().string() : app);
  const std::string identity =
      io::digest(parameters.SerializeAsString(),
                 io::digest(request.input.SerializeAsString(),
                            io::digest(draft.library.empty() ? library : draft.library)));
  draft.record = {.backend = request.target.backend,
                  .settings = request.target.settings,
                  .job = job_name(request, parameters),
                  .app = parameters.app(),
                  .output = request.output,
                  .zk = request.process.zk,
                  .identity = io::to_hex(identity.substr(0, 16))};
  check_job_name(draft.record.job);
  return draft;
}

Submission submission_of(const JobRequest& request, SubmissionDraft& draft) {
  const runtime::ProcessOptions& process = request.process;
  const Duration give_up(request.settings.give_up_us());
  Words common = renewed(draft.record, give_up);
  if (!process.host.empty()) add(common, {"--host", process.host});
  if (process.first_port != 0)
    add(common, {"--ports", fmt::format("{}-{}", process.first_port, process.last_port)});

  // It reads the list of files and any --model, which may be large.
  Group steward{.role = kSteward,
                .arguments = common,
                .memory = std::max(kStewardsMemory, container_for(process.memory))};
  if (!draft.library.empty())
    add(steward.arguments, {"--posted-plugin", plugin_file_name(draft.library)});
  steward.arguments.emplace_back("--");
  add(steward.arguments, draft.arguments);
  add(steward.arguments, {"--give-up-after", fmt::format("{}", to_seconds(give_up))});

  const uint64_t budget = process.memory != 0 ? process.memory : kDefaultMemory;
  add(common, {"--memory", std::to_string(budget)});
  if (process.threads != 0) add(common, {"--threads", std::to_string(process.threads)});
  const uint64_t scratch = request.target.scratch_size;
  return {draft.record.job,
          draft.record.id,
          draft.record.to_text(),
          process.scratch,
          {steward,
           {kMaster, request.masters, common, 0, container_for(budget), scratch},
           {kWorker, request.workers, common, process.threads, container_for(budget), scratch}}};
}

Submission cancellation_of(SubmissionRecord& record) {
  Words words = renewed(record, kCancelLimit);
  words.emplace_back("--cancel");
  record.identity = "a cancellation";
  record.is_first = false;
  return {record.job, record.id, record.to_text(), "", {{kSteward, 1, words, 0, kStewardsMemory}}};
}

}  // namespace bsp::deploy
