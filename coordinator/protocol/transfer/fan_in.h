#pragma once

#include <optional>

#include "coordinator/protocol/worker_actions.h"

namespace bsp::coord {

// The workers' side of FanOut, on the way back: each member of a group gives its small RESULT to
// the head, which sends the leader all of them in one BUNDLE.
//
// A member keeps what it gave. If the leader tells it of the round directly, it wants the answer
// directly too, and no longer takes it from a bundle.
class FanIn {
 public:
  explicit FanIn(WorkerActions& actions) : actions_(actions) {}

  // As the head.
  void lead(const proto::Round& round, int members);
  void on_report(const proto::Message& report, std::string_view bytes);

  // As a member. The head of an OPEN that was passed on waits for one report, if only of nothing.
  void follow(const proto::Message& open);
  void decline(const proto::Message& open);
  // Sends a RESULT. Only one that leaves nothing more to say goes by way of the head.
  void send(proto::Message& result, const io::Payload& bytes, bool is_last);
  void go_direct();
  void leave();

 private:
  WorkerActions& actions_;

  proto::Message bundle_;
  io::PayloadMaker bundle_bytes_;
  int awaited_ = 0;

  proto::Message open_;
  bool owes_report_ = false;
  proto::Message given_;
  std::optional<io::Payload> given_bytes_;
};

}  // namespace bsp::coord
