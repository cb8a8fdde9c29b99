#include "deploy/job/job_feed.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <nlohmann/json.hpp>

#include "coordinator/control/publishing.h"
#include "coordinator/control/znodes.h"
#include "deploy/job/backlog_sampler.h"
#include "runtime/telemetry/report_page.h"
#include "runtime/watch/job_view.h"

namespace bsp::deploy {
namespace {

constexpr char kEvents[] = "events.jsonl";
constexpr char kPresent[] = "present.jsonl";

bool is_removed(const io::Descriptor& file) {
  struct stat facts{};
  return fstat(file.fd(), &facts) != 0 || facts.st_nlink == 0;
}

uint64_t size_of(const io::Descriptor& file) {
  struct stat facts{};
  return fstat(file.fd(), &facts) == 0 ? facts.st_size : 0;
}

watch::JobView earlier_launches(const proto::Spec& spec) {
  struct Reader final : runtime::ReportPage {
    void add(const nlohmann::json& event) override { view.add(event); }
    double earlier_seconds() const override { return view.earlier_seconds; }
    std::string html() const override { return ""; }
    watch::JobView view;
  } reader;
  runtime::merge_segments(io::any_storage(), coord::work_folder(spec), "", &reader);
  return std::move(reader.view);
}

}  // namespace

void FeedWriter::clear(const JobFolder& folder) {
  for (const char* name : {kEvents, kPresent, runtime::kLogFolder}) folder.remove(name);
}

FeedWriter::FeedWriter(const JobFolder& folder)
    : present_(folder.path(kPresent)),
      log_(io::Descriptor::open(folder.path(kEvents), O_WRONLY | O_CREAT | O_APPEND)) {}

void FeedWriter::add(const nlohmann::json& event, std::string_view line) {
  const std::string name = event.value("event", "");
  follows_trial_ |= name == "trial";
  if (name == "committed") {
    // It may have a trial's last metrics.
    const bool is_kept = std::exchange(follows_trial_, false) ||
                         thinner_.keeps(event.value<uint64_t>("step", 0), event.contains("bytes"));
    newest_commit_ = is_kept ? "" : line;
    if (!is_kept) return;
  }
  if (name == "finished") log_.write(newest_commit_);
  if (runtime::is_worth_keeping(name)) return log_.write(line);
  if (name != "progress") return;
  // Not synced: after a crash, nobody wants it.
  const auto draft = io::Descriptor::open(present_ + ".new", O_WRONLY | O_CREAT | O_TRUNC);
  draft.write(newest_commit_ + std::string(line));
  if (std::rename(draft.path().c_str(), present_.c_str()) != 0) io::throw_errno("write", present_);
}

void JobFeed::read(const Take& take, bool skims) {
  const auto parse = [&take](std::string_view line) {
    const auto event = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (event.is_object()) take(event, line);
  };
  if (!log_ || is_removed(log_)) {
    const std::string path = folder_.path(kEvents);
    log_ = {::open(path.c_str(), O_RDONLY | O_CLOEXEC), path};
    lines_ = {};
    offset_ = 0;
    if (!log_) return;
  }
  BacklogSampler sampler(skims ? std::max(size_of(log_), offset_) - offset_ : 0);
  std::array<char, 65536> bytes{};
  while (const size_t count = log_.read_at(offset_, bytes)) {
    offset_ += count;
    lines_.add({bytes.data(), count}, [&](std::string_view line) {
      if (sampler.takes(line)) parse(line);
    });
  }
  if (const nlohmann::json summary = sampler.summary(); !summary.is_null()) take(summary, "");
  // After the log, or its commit would make the log's earlier ones look like repeats.
  std::string present = folder_.read(kPresent).value_or("");
  if (present != present_) LineBuffer().add(present, parse);
  present_ = std::move(present);
}

coord::Event job_event(const JobRequest& request, const proto::Spec& spec,
                       const coord::Event::Texts& settled) {
  std::map<std::string, std::string> options(settled.begin(), settled.end());
  options.emplace("partitions", std::to_string(spec.parameters().partitions()));
  options.emplace("job", spec.job());
  options.insert(request.options.begin(), request.options.end());
  coord::Event event("job");
  event.with("format", coord::kStoredFormat)
      .with("job", spec.job())
      .with("app", spec.parameters().app())
      .with("run", spec.run())
      .with("output", spec.output())
      .with("partitions", spec.parameters().partitions())
      .with("step_limit", spec.parameters().step_limit())
      .with("options", coord::Event::Texts(options.begin(), options.end()));
  if (const watch::JobView earlier = earlier_launches(spec); earlier.started_at > 0) {
    event.with("earlier_seconds", earlier.elapsed(earlier.last_event_at))
        .with("step", earlier.committed_step);
  }
  return event;
}

coord::Event command_event(std::string verb, std::string reason) {
  return coord::Event("command").with("verb", std::move(verb)).with("reason", std::move(reason));
}

}  // namespace bsp::deploy
