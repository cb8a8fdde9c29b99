// What the protocol needs of the app and its data. To the protocol, all of it is opaque bytes.
// Calls throw Error, and nothing else.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/protocol/ids.h"
#include "coordinator/protocol/partition_set.h"
#include "io/base/error.h"
#include "io/base/payload.h"
#include "proto/wire.pb.h"

namespace bsp::coord {

struct JobShape {
  uint32_t partitions = 1;
  bool has_input = false;
  bool combines = true;
  bool writes_parts = false;
  bool is_stateful = false;

  Range all() const { return {0, partitions}; }
  bool combines_in(proto::Phase phase) const { return combines && phase == proto::COMPUTE; }
};

// What --steps makes of the stage that the app has reached in a step.
inline proto::Progress::Stage within_step_limit(proto::Progress::Stage stage, uint64_t step,
                                                uint64_t limit, std::string_view app) {
  if (step != limit) return stage;
  if (stage == proto::Progress::SETTING_UP) {
    throw Error(Status::kFailed, "--steps {} ran out while {} was still setting up; raise it",
                limit, app);
  }
  return stage == proto::Progress::RUNNING ? proto::Progress::LIMIT : stage;
}

struct Failure;

class MasterApp {
 public:
  virtual ~MasterApp() = default;

  virtual JobShape shape() const = 0;
  // Before the first step, and after a rollback. `layout` is empty without input; without `state`,
  // the app makes one.
  virtual void start(std::string_view layout, std::optional<std::string_view> state) = 0;
  // After start() with a `state`: whether the files that it refers to are still there.
  virtual bool referenced_files_exist() { return true; }

  // Forgets the results of the round before, and returns this one's broadcast.
  virtual io::Payload open(const proto::Round& round) = 0;
  // Each partition is in at most one accepted node, but in a round that keeps arrays a later node
  // may replace what a lost worker gave. No bytes means that another node answers for this one.
  virtual void accept(Range node, const io::Payload& result) = 0;
  // Room for the total's arrays, which replace those of the accepted nodes.
  virtual std::vector<char*> make_arrays(const std::vector<uint64_t>& sizes) = 0;
  // Ends a survey: the layout, or none if another survey is needed.
  virtual std::optional<std::string> merge_surveys() = 0;
  // Ends a step, and records the app's metrics, messages and counters.
  virtual proto::Progress::Stage update(proto::StepNote& note, proto::TelemetryTotals& totals) = 0;
  // Whether the app has asked for that step to be committed.
  virtual bool wants_commit() const = 0;
  // The open step keeps killing its workers. True if the job has changed the step so as to go on.
  // Otherwise it may add to the cause.
  virtual bool skip_crashing_work(Failure& /*failure*/) { return false; }
  virtual io::Payload state() = 0;
  // Writes the output into a staging folder, with the part files of the round just ended.
  virtual proto::Ending stage_output(const proto::Progress& progress, Epoch epoch) = 0;
  // Once that is published. It needs no start().
  virtual void complete(const proto::Ending& ending) = 0;

  virtual std::string describe(uint32_t partition) const = 0;
  virtual proto::Usage take_usage() = 0;
};

// The result of one or more partitions, before it is encoded.
class Answer {
 public:
  virtual ~Answer() = default;
};
using AnswerPtr = std::unique_ptr<Answer>;

class StatefulApp;

class WorkerApp {
 public:
  virtual ~WorkerApp() = default;

  virtual JobShape shape() const = 0;
  // Null unless its partitions are stateful.
  virtual StatefulApp* stateful() { return nullptr; }
  // While nothing else runs.
  virtual void adopt_layout(std::string_view layout) = 0;
  // While no answer() runs.
  virtual void open(const proto::Round& round, std::string_view broadcast) = 0;
  // Whether, in the open round, answer() can add to the answer of any other partitions.
  virtual bool accumulates() const = 0;
  // Whether answer() would have to restore a cache from the master's State.
  virtual bool needs_state(uint32_t partition) const = 0;
  virtual void adopt_state(std::string_view state) = 0;
  virtual void drop(uint32_t partition) = 0;
  virtual void encode(Answer& answer, io::Buffer& bytes, bool with_arrays) = 0;
  virtual void recycle(AnswerPtr answer) = 0;
  virtual std::vector<std::string_view> arrays(const Answer& answer) const = 0;
  // Does to one slice of one array what combine() does to the whole.
  virtual void reduce(size_t array, std::string& into, std::string_view next) const = 0;
  virtual proto::Usage take_usage() = 0;

  // These three run on many threads at once, but never two for one partition.
  // Parses the partition, and once there is a layout loads it too.
  virtual void prepare(uint32_t partition) = 0;
  virtual AnswerPtr answer(uint32_t partition, const std::atomic<bool>& cancelled,
                           AnswerPtr so_far) = 0;
  virtual void combine(Answer& into, AnswerPtr next) = 0;
};

}  // namespace bsp::coord
