#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "coordinator/protocol/stateful/stateful_app.h"
#include "coordinator/protocol/worker_context.h"
#include "io/base/error.h"

namespace bsp::coord {

// Carries letters between one worker's stateful partitions and the others'.
//
// They leave in batches while the step still computes. A worker's last batch to another names its
// partitions, so the receiver knows when it has everything: only then does its next step start.
// Nothing is sent twice. If mail stops coming, the leader rolls back to a checkpoint.
class LetterExchange {
 public:
  LetterExchange(const WorkerContext& context, StatefulApp& app);

  void on_connected(Epoch epoch, WorkerId self);
  void on_partition_map(uint32_t generation, const proto::PartitionMap& map);
  void on_mail(const proto::Round& round, const proto::LetterBatch& mail, std::string_view bytes);
  void on_receipt(const proto::Round& round, const proto::Receipt& receipt);
  void on_wake();

  void open();
  void close() { is_open_ = false; }
  // The open round has its partition map, and all its mail.
  bool is_ready() const;
  // Gives that mail to the app, while no partition computes. Throws Error.
  void deliver();

  // Sends what these partitions have written in the open step.
  void send_outgoing(Range node);
  // So much is on its way that no other partition should start.
  bool is_congested() const { return unacknowledged_ > window(); }
  // So far in this step, all have voted to halt and none has sent anything.
  bool is_quiet() const { return is_quiet_; }
  const PartitionSet& ours() const { return ours_; }

 private:
  struct Peer {
    WorkerId id;
    proto::Address address;
    std::vector<Letter> unsent;
    uint64_t unsent_bytes = 0;
    uint32_t batches = 0;  // Sent in this step.
  };
  // What one worker has sent here in one step.
  struct Batches {
    uint32_t received = 0;
    std::optional<uint32_t> sent;
    PartitionSet senders;
  };
  struct Inbox {
    std::vector<Letter> letters;
    std::map<WorkerId, Batches> batches;
    PartitionSet complete;  // The senders whose letters are all here.
    std::optional<Error> error;
  };
  using InboxKey = std::pair<uint32_t, Step>;  // A generation, and the step that wrote the mail.

  void send_in_pieces(Peer& peer, const Letter& letter);
  void send_batch(Peer& peer, bool is_last);
  void start_batch(Peer& peer, uint64_t size, bool is_last);
  void list_in_batch(const Letter& letter, uint64_t size);
  uint64_t window() const { return 8 * batch_bytes_; }
  void send(const proto::Address& to, const proto::Message& message, const io::Payload& payload);
  void unpack(const proto::LetterBatch& mail, std::string_view bytes, Inbox& inbox);
  bool is_for_us(const proto::Round& round, uint64_t to) const;
  bool has_partition_map() const { return generation_ == context_.round.generation(); }
  bool is_delivered() const { return delivered_ + 1 == Step(context_.round.step()); }

  const WorkerContext& context_;
  StatefulApp& app_;
  const uint64_t batch_bytes_;
  StallTimer stall_timer_{context_};
  Epoch epoch_;
  WorkerId self_;

  uint32_t generation_ = 0;
  std::vector<Peer> peers_;        // Ourselves among them.
  std::vector<uint32_t> peer_of_;  // For each partition, an index in `peers_`.
  proto::Address own_address_;
  PartitionSet ours_;
  Step delivered_;  // The app has the letters that this step wrote.
  std::map<InboxKey, Inbox> inboxes_;

  bool is_open_ = false;
  bool last_went_by_leader_ = false;  // The mail of the latest step that we have finished.
  PartitionSet finished_;
  bool is_quiet_ = true;
  uint64_t unacknowledged_ = 0;

  std::vector<Letter> outgoing_;
  std::string read_buffer_;
  io::PayloadMaker payloads_;
  proto::Message batch_;
};

}  // namespace bsp::coord
