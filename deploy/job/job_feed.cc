#include "deploy/job/job_feed.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "coordinator/control/publishing.h"
#include "coordinator/control/znodes.h"
#include "deploy/job/backlog_sampler.h"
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
  watch::JobView view;
  runtime::merge_segments(io::any_storage(), coord::work_folder(spec), "",
                          [&view](const coord::Event& event) { view.add(event); });
  return view;
}

}  // namespace

void FeedWriter::clear(const JobFolder& folder) {
  for (const char* name : {kEvents, kPresent, runtime::kLogFolder}) folder.remove(name);
}

FeedWriter::FeedWriter(const JobFolder& folder)
    : present_(folder.path(kPresent)),
      log_(io::Descriptor::open(folder.path(kEvents), O_WRONLY | O_CREAT | O_APPEND)) {}

void FeedWriter::add(const coord::Event& event, std::string_view line) {
  if (!thinner_.keeps(event)) {
    newest_commit_ = line;
    return;
  }
  if (event.is<event::Committed>()) newest_commit_.clear();
  if (event.is<event::Finished>()) log_.write(newest_commit_);
  if (event.is_stored()) return log_.write(line);
  if (!event.is<event::Progress>()) return;
  // Not synced: after a crash, nobody wants it.
  const auto draft = io::Descriptor::open(present_ + ".new", O_WRONLY | O_CREAT | O_TRUNC);
  draft.write(newest_commit_ + std::string(line));
  if (std::rename(draft.path().c_str(), present_.c_str()) != 0) io::throw_errno("write", present_);
}

void FeedReader::read(const Take& take, bool skims) {
  const auto parse = [&take](std::string_view line) {
    if (const auto event = coord::Event::parse(line)) take(*event, line);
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
  if (const event::Skimmed summary = sampler.summary(); !summary.counts.empty()) take(summary, "");
  // After the log, or its commit would make the log's earlier ones look like repeats.
  std::string present = folder_.read(kPresent).value_or("");
  if (present != present_) LineBuffer().add(present, parse);
  present_ = std::move(present);
}

event::Job job_event(const JobRequest& request, const proto::Spec& spec,
                     const event::Texts& settled) {
  std::map<std::string, std::string> options(settled.begin(), settled.end());
  options.emplace("partitions", std::to_string(spec.parameters().partitions()));
  options.emplace("job", spec.job());
  options.insert(request.options.begin(), request.options.end());
  event::Job job{coord::kStoredFormat,
                 spec.job(),
                 spec.parameters().app(),
                 spec.run(),
                 spec.output(),
                 spec.parameters().partitions(),
                 spec.parameters().step_limit(),
                 {options.begin(), options.end()}};
  if (const watch::JobView earlier = earlier_launches(spec); earlier.started_at > 0) {
    job.earlier_seconds = earlier.elapsed(earlier.last_event_at);
    job.step = earlier.committed_step;
  }
  return job;
}

}  // namespace bsp::deploy
