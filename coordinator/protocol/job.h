// What the protocol needs of the app and its data. To the protocol, all of it is opaque bytes.
// Calls throw Error, and nothing else.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/protocol/partition_set.h"
#include "io/base/payload.h"
#include "proto/wire.pb.h"

namespace bsp::coord {

struct JobShape {
  uint32_t partitions = 1;
  bool has_input = false;
  bool combines = true;
  bool writes_parts = false;
  bool is_stateful = false;

  bool combines_in(proto::Phase phase) const { return combines && phase == proto::COMPUTE; }
};

inline bool same_round(const proto::Round& a, const proto::Round& b) {
  return a.epoch() == b.epoch() && a.step() == b.step() && a.attempt() == b.attempt() &&
         a.phase() == b.phase() && a.generation() == b.generation();
}

struct Failure;

class MasterJob {
 public:
  virtual ~MasterJob() = default;

  virtual JobShape shape() const = 0;
  // Before the first step, and after going back. `layout` is empty without input; without `state`,
  // the app makes one.
  virtual void start(std::string_view layout, std::optional<std::string_view> state) = 0;
  // After start() with a `state`: whether the files that it refers to are still there.
  virtual bool referenced_files_exist() { return true; }

  // Forgets the results of the round before, and returns this one's broadcast.
  virtual io::Payload open(const proto::Round& round) = 0;
  // Each partition is in at most one accepted node, but in a round that holds arrays a later node
  // may replace what a lost worker gave. No bytes means that another node answers for this one.
  virtual void accept(Range node, const io::Payload& result) = 0;
  // Room for the total's arrays, which replace those of the accepted nodes.
  virtual std::vector<char*> make_arrays(const std::vector<uint64_t>& sizes) = 0;
  // Ends a survey: the layout, or none if another survey is needed.
  virtual std::optional<std::string> agree() = 0;
  // Ends a step, and enters what the app has measured, said and counted.
  virtual proto::Progress::Stage update(proto::StepNote& note, proto::TelemetryTotals& totals) = 0;
  // Whether the app has asked for that step to be committed.
  virtual bool wants_commit() const = 0;
  // The open step keeps killing its workers. True if the job has changed the step so as to go on.
  // Otherwise it may add to the cause.
  virtual bool skip_crashing_work(Failure& /*failure*/) { return false; }
  virtual io::Payload state() = 0;
  // Writes the output where nobody looks yet, with the part files of the round just ended.
  virtual proto::Ending stage(const proto::Progress& progress, int32_t epoch) = 0;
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

class StatefulJob;

class WorkerJob {
 public:
  virtual ~WorkerJob() = default;

  virtual JobShape shape() const = 0;
  // Null unless its partitions are stateful.
  virtual StatefulJob* shards() { return nullptr; }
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
