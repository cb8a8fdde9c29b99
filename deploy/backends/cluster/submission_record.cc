#include "deploy/backends/cluster/submission_record.h"

#include <nlohmann/json.hpp>

#include "coordinator/control/znodes.h"
#include "deploy/job/job_feed.h"
#include "io/storage/storage.h"

namespace bsp::deploy {
namespace {

using Json = nlohmann::json;
using Pairs = std::vector<std::pair<std::string, std::string>>;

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

}  // namespace bsp::deploy
