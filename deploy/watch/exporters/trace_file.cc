#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "coordinator/events/event.h"
#include "coordinator/protocol/messages.h"
#include "deploy/watch/exporters/exporters.h"
#include "io/base/descriptor.h"
#include "runtime/process/span_log.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

using Json = nlohmann::json;
using Kind = io::Span::Kind;
using Log = runtime::SpanLog;

// The viewers refuse more.
constexpr uint64_t kLargestFile = uint64_t{256} << 20;
constexpr std::string_view kClosing = "\n]}\n";
// A master's tracks for what overlaps the work of its threads. No thread has such a number.
constexpr int kStepsTrack = 1 << 23;
constexpr int kCommitsTrack = kStepsTrack + 1;

struct Label {
  const char* category;
  std::string name;
  std::string more_arguments;
};

Label label_of(Kind kind, uint32_t subject, uint64_t bytes) {
  const auto partition = [&](const char* work) -> Label {
    return {"partition", fmt::format("{} partition {}", work, subject),
            fmt::format(R"(,"partition":{})", subject)};
  };
  const auto message = [&](const char* way) -> Label {
    return {"message", fmt::format("{} {}", way, coord::message_name(subject)),
            fmt::format(R"(,"bytes":{})", bytes)};
  };
  switch (kind) {
    case Kind::kRound:
      if (subject == proto::COMPUTE) return {"step", "step"};
      if (subject == proto::SAVE) return {"step", "saving"};
      return {"step", subject == proto::SURVEY ? "loading" : "part files"};
    case Kind::kUpdate:
      return {"master", "update"};
    case Kind::kStage:
      return {"master", "stage the output"};
    case Kind::kLoad:
      return partition("load");
    case Kind::kSurvey:
      return partition("survey");
    case Kind::kCompute:
      return partition("compute");
    case Kind::kWrite:
      return partition("write");
    case Kind::kSave:
      return partition("save");
    case Kind::kSend:
      return message("send");
    case Kind::kReceive:
      return message("receive");
  }
  return {"other", "other"};
}

// Turns a job's events into a file in Chrome's trace event format, which is whole after each event.
class TraceFile {
 public:
  explicit TraceFile(const std::string& path)
      : file_(io::Descriptor::open(path, O_RDWR | O_CREAT)),
        origin_us_(std::floor(runtime::unix_seconds()) * 1e6) {
    unwritten_ =
        fmt::format(R"({{"otherData":{{"writer":"bsp-run","format":1,"origin":{}}},"traceEvents":[)"
                    "\n"
                    R"({{"ph":"M","name":"process_name","pid":0,"tid":0,"args":{{"name":"job"}}}})",
                    origin_us_ / 1e6);
    // An earlier trace stays until there is something to trace, as the job may be finished already.
    if (char first = 0; file_.read_at(0, {&first, 1}) == 0) write();
  }

  // Throws Error once the file can take no more.
  void add(const coord::Event& event, std::string_view line) {
    const double time_us = event.time() * 1e6 - origin_us_;
    if (const auto* leader = event.as<event::Leader>())
      leader_ = number_of(leader->process, "master");
    if (const auto* spans = event.as<event::Spans>()) {
      add_spans(*spans);
    } else if (const auto* commit = event.as<event::Committed>()) {
      if (!commit->seconds) return;
      const double took_us = *commit->seconds * 1e6;
      put({{"ph", "X"},
           {"cat", "commit"},
           {"name", "commit"},
           {"pid", leader_},
           {"tid", kCommitsTrack},
           {"ts", time_us - took_us},
           {"dur", took_us},
           {"args", Json::parse(line)}});
    } else if (event.is_stored() && !event.is<event::Sample>()) {
      put({{"ph", "i"},
           {"cat", "event"},
           {"name", event.name()},
           {"pid", 0},
           {"tid", 0},
           {"ts", time_us},
           {"args", Json::parse(line)}});
    }
    if (!unwritten_.empty()) write();
  }

 private:
  // Its number in the trace: its pid, unless a process on another host has that.
  int number_of(const event::ProcessId& process, const std::string& role) {
    const auto [known, is_new] = processes_.try_emplace(process, process.pid);
    int& number = known->second;
    if (!is_new) return number;
    while (!numbers_.insert(number).second) ++number;
    name_track("process_name", number, 0,
               fmt::format("{} {} on {}", role, process.pid, process.host));
    if (role != "master") return number;
    name_track("thread_name", number, kStepsTrack, "steps");
    name_track("thread_name", number, kCommitsTrack, "commits");
    return number;
  }

  // Not through Json, which would take several times as long for a million spans.
  void add_spans(const event::Spans& spans) {
    const int process = number_of(spans.process, spans.role);
    const std::vector<double>& numbers = spans.numbers;
    for (size_t row = 0; row + Log::kColumns <= numbers.size(); row += Log::kColumns) {
      const auto whole = [&](Log::Column column) {
        return static_cast<uint64_t>(numbers[row + column]);
      };
      const auto kind = static_cast<Kind>(whole(Log::kKind));
      const Label label = label_of(kind, whole(Log::kSubject), whole(Log::kBytes));
      const double begin = numbers[row + Log::kBegin];
      unwritten_ += fmt::format(
          ",\n"
          R"({{"ph":"X","cat":"{}","name":"{}","pid":{},"tid":{},"ts":{},"dur":{},"args":{{"step":{}{}}})",
          label.category, label.name, process,
          kind == Kind::kRound ? kStepsTrack : whole(Log::kThread), begin - origin_us_,
          numbers[row + Log::kEnd] - begin, whole(Log::kStep), label.more_arguments);
      if (kind == Kind::kSend || kind == Kind::kReceive) {
        unwritten_ += fmt::format(R"(,"bind_id":"{:#x}","flow_{}":true)", whole(Log::kMessage),
                                  kind == Kind::kSend ? "out" : "in");
      }
      unwritten_ += '}';
    }
  }

  void name_track(const char* what, int process, int thread, const std::string& name) {
    put({{"ph", "M"},
         {"name", what},
         {"pid", process},
         {"tid", thread},
         {"args", {{"name", name}}}});
  }

  void put(const nlohmann::json& entry) {
    unwritten_ += ",\n" + entry.dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  void write() {
    const std::string text = std::exchange(unwritten_, "");
    if (size_ + text.size() > kLargestFile)
      throw Error(Status::kUnavailable, "{} has reached {} MiB", file_.path(), kLargestFile >> 20);
    if (size_ == 0 && ftruncate(file_.fd(), 0) != 0) io::throw_errno("write", file_.path());
    try {
      file_.write_at(size_, text + std::string(kClosing));
    } catch (const Error&) {
      // On a full disk, what is there already stays readable.
      if (size_ > 0 && ftruncate(file_.fd(), static_cast<off_t>(size_)) == 0)
        file_.write_at(size_, kClosing);
      throw;
    }
    size_ += text.size();
  }

  io::Descriptor file_;
  uint64_t size_ = 0;  // Without the closing brackets.
  std::string unwritten_;
  double origin_us_;
  std::map<event::ProcessId, int> processes_;
  std::set<int> numbers_;
  int leader_ = 0;
};

}  // namespace

void write_trace(Reporter& reporter, const std::string& path) {
  const auto lock = std::make_shared<std::optional<FileLock>>(
      FileLock::take(io::Descriptor::open(path, O_RDWR | O_CREAT), FileLock::Wait::kNo));
  if (!*lock) refuse("another command is writing to " + path);
  auto file = std::make_shared<TraceFile>(path);
  reporter.say("tracing to " + path);
  reporter.add_listener(
      [file, lock, &reporter](const coord::Event& event, std::string_view line) mutable {
        try {
          if (file) file->add(event, line);
        } catch (const Error& error) {
          reporter.say(fmt::format("{}; the trace ends here", error.what()));
          file.reset();
        }
      });
}

}  // namespace bsp::deploy
