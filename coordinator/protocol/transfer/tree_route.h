// Opens a round on many hosts with few sends. The leader tells the square root of the workers. Each
// is the head of a group: it tells the members, and brings their small results back in one BUNDLE.
//
// The leader never relies on this. A worker that has not been heard from gets the same OPEN
// directly, before any other message or when the round turns out slow. It ignores whichever OPEN is
// second, and then answers directly.
#pragma once

#include <map>

#include "coordinator/protocol/transfer/route.h"
#include "coordinator/protocol/worker_context.h"

namespace bsp::coord {

class TreeRoute final : public Route {
 public:
  TreeRoute(const LeaderContext& context, Peers& peers, Receiver receive)
      : context_(context), peers_(peers), receive_(std::move(receive)) {}

  void reset(const io::Payload& broadcast) override;
  bool deliver(WorkerId to, proto::Message& open) override;
  void start() override;
  void before_send(WorkerId to) override { open_directly(to); }
  void on_message(WorkerId from, const proto::Message& message,
                  const io::Payload& payload) override;
  void on_wake() override;
  PartitionSet on_lost(WorkerId id) override;
  std::optional<Time> delays_answers_until() const override;

 private:
  struct Member {
    proto::WorkerShare share;
    bool is_awaited = false;  // By way of its group.
  };

  // Returns whether it was awaited.
  bool stop_awaiting(WorkerId id);
  void open_directly(WorkerId id);

  const LeaderContext& context_;
  Peers& peers_;
  const Receiver receive_;
  io::Payload broadcast_;               // Null if this route is not used in the round.
  std::map<WorkerId, Member> members_;  // Kept from round to round, for their memory.
  size_t awaited_ = 0;
  Time deadline_{};
  Time direct_answers_due_{};
  Time paused_until_{};
  Duration next_pause_{};
  proto::Message out_;
};

// A worker's half. A member keeps the result that it gave to its head, in case it is asked
// directly.
class TreeMember {
 public:
  explicit TreeMember(WorkerActions& actions) : actions_(actions) {}

  // As the head: passes a FORWARD on to the group, and returns the head's own OPEN.
  proto::Message forward(const proto::Message& message, std::string_view broadcast);
  void on_member_result(const proto::Message& message, std::string_view bytes);

  // As a member. The head waits for one result from each, if only an empty one.
  void on_open(const proto::Request& open);
  void decline(const proto::Round& round, const proto::Request& open);
  // Only a RESULT that leaves nothing more to say goes by way of the head.
  void send_result(proto::Message& message, const io::Payload& bytes, bool is_last);
  void answer_directly(const proto::Round& round);
  void abandon();

 private:
  WorkerActions& actions_;

  proto::Message bundle_;
  io::PayloadMaker bundle_bytes_;
  int awaited_ = 0;

  proto::Request open_;
  bool owes_result_ = false;
  proto::Message given_;
  std::optional<io::Payload> given_bytes_;
};

}  // namespace bsp::coord
