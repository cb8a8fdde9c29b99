#pragma once

#include <optional>

#include "coordinator/events/event.h"
#include "coordinator/protocol/app.h"
#include "coordinator/protocol/messages.h"
#include "io/base/loop.h"

namespace bsp::coord {

// What is committed: a finished step with its State, or as step 0 the layout.
struct CommitData {
  proto::Progress progress;
  io::Payload body;

  Step step() const { return Step(progress.step()); }
};

// What a term starts from: the newest commits.
struct NewestCommits {
  io::Payload layout;
  std::optional<CommitData> newest;
  uint32_t failovers = 0;
  Duration job_age{};
};

// All that a leader does to the world. No call comes back into the leader.
class LeaderActions : public EventSink {
 public:
  virtual Time now() = 0;
  virtual void send(WorkerId to, const proto::Message& message, const io::Payload& payload) = 0;
  // Call on_wake() no later than this.
  virtual void wake_by(Time time) = 0;
  // Answered by on_committed().
  virtual void commit(CommitData commit_data) = 0;
  // That step's checkpoint is damaged. Answered by on_commit_discarded().
  virtual void discard(Step step) = 0;
  // With `last_step`, the ending stands in for that step's commit.
  virtual void publish(proto::Ending ending, std::optional<proto::Progress> last_step) = 0;
  virtual void fail(const Failure& failure) = 0;

 protected:
  ~LeaderActions() = default;
};

// What all parts of one leader share.
struct LeaderContext {
  const proto::Spec& spec;
  MasterApp& app;
  LeaderActions& actions;
  const JobShape shape;
  proto::Round round;  // The newest, which may have closed.

  Step step() const { return Step(round.step()); }
};

}  // namespace bsp::coord
