#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "coordinator/protocol/placement.h"
#include "coordinator/protocol/stateful/stateful_job.h"
#include "coordinator/protocol/worker_actions.h"
#include "io/base/error.h"

namespace bsp::coord {

// Carries letters between one worker's stateful partitions and the others'.
//
// They leave in batches while the step still computes. A worker's last batch to another names its
// partitions, so the receiver knows when it has everything: only then does its next step start.
// Nothing is sent twice. If mail stops coming, the leader goes back to a checkpoint.
class MessageExchange {
 public:
  MessageExchange(StatefulJob& job, WorkerActions& actions, uint32_t partitions,
                  Duration stall_limit);

  void on_connected(int32_t epoch, WorkerId self);
  void on_directory(const proto::Round& round, std::string_view bytes);
  void on_mail(const proto::Message& message, std::string_view bytes);
  void on_receipt(const proto::Message& message);
  void on_wake();

  void open(const proto::Round& round);
  void close() { is_open_ = false; }
  // The open round has its directory, and all its letters.
  bool is_ready() const;
  // These two while no partition computes.
  void restart_if_due();
  void hand_over();

  // Sends what these partitions have written in the open step.
  void post(Range node);
  // So much is on its way that no other partition should start.
  bool is_congested() const;
  bool is_active() const { return is_active_; }
  const PartitionSet& ours() const { return ours_; }

 private:
  struct Peer {
    WorkerId id;
    proto::Address address;
    std::vector<Letter> letters;
    uint64_t bytes = 0;
    uint32_t batches = 0;  // Sent in this step.
  };
  // From one worker in one step.
  struct Consignment {
    uint32_t batches = 0;
    std::optional<uint32_t> batches_sent;
    PartitionSet senders;
  };
  struct Inbox {
    std::vector<Letter> letters;
    std::map<WorkerId, Consignment> consignments;
    PartitionSet senders;  // Those whose letters are all here.
    std::optional<Error> error;
  };
  using BagKey = std::pair<uint32_t, uint64_t>;  // A generation, and the step that wrote the mail.

  void send_in_pieces(Peer& peer, const Letter& letter);
  void send_batch(Peer& peer, bool is_last);
  void start_batch(Peer& peer, uint64_t size, bool is_last);
  void list_in_batch(const Letter& letter, uint64_t size);
  uint64_t window() const { return 8 * batch_bytes_; }
  void dispatch(const proto::Address& address, const io::Payload& payload);
  void unpack(const proto::Message& message, std::string_view bytes, Inbox& inbox);
  bool is_for_us(const proto::Message& message) const;
  bool has_directory() const { return generation_ == round_.generation(); }
  void heard();

  StatefulJob& job_;
  WorkerActions& actions_;
  const uint32_t partitions_;
  const Duration stall_limit_;
  const uint64_t batch_bytes_;
  int32_t epoch_ = 0;
  WorkerId self_ = 0;

  uint32_t generation_ = 0;
  std::optional<proto::Directory> waiting_directory_;
  std::vector<Peer> peers_;       // Ourselves among them.
  std::vector<uint32_t> places_;  // In `peers_`, by partition.
  proto::Address own_address_;
  PartitionSet ours_;
  uint64_t delivered_step_ = 0;  // The job has the letters that this one wrote.
  std::map<BagKey, Inbox> inboxes_;

  proto::Round round_;
  bool is_open_ = false;
  bool last_went_by_leader_ = false;  // The mail of the latest step that we have finished.
  PartitionSet posted_;
  bool is_active_ = false;
  uint64_t unreceipted_ = 0;
  Time last_heard_{};

  std::vector<Letter> taken_;
  std::string read_buffer_;
  io::PayloadMaker batch_;
  proto::Message out_;
};

}  // namespace bsp::coord
