// Stateful partitions are pinned to their workers for a generation. Nobody else can answer for
// them, so whatever would be asked again is a setback instead, and ends the generation.
#include <algorithm>

#include "coordinator/protocol/leader/barrier.h"

namespace bsp::coord {

using proto::Message;

void Barrier::pin(const proto::Round& round, const proto::Progress& checkpoint) {
  round_ = round;
  replan();
  proto::Directory directory;
  directory.set_step(checkpoint.step());
  *directory.mutable_files() = checkpoint.shard_files();
  for (auto& [id, hand] : hands_) {
    hand.pinned = placement_.at(id).owned;
    if (hand.pinned.empty()) continue;
    proto::Delivery& worker = *directory.add_workers();
    worker.set_session(id);
    *worker.mutable_address() = hand.address;
    hand.pinned.write_to(worker.mutable_partitions());
  }
  is_pinned_ = true;
  const io::Payload bytes = io::Payload::of(directory.SerializeAsString());
  for (const auto& [id, hand] : hands_) send(id, compose(Message::DIRECTORY), bytes);
  send_leases();
}

void Barrier::unpin() {
  if (open_) unresolved_[{round_.step(), round_.phase()}] = suspects_;
  open_ = is_pinned_ = wants_move_ = false;
  setback_.reset();
  broadcast_ = nullptr;
  fan_out_.open(round_, nullptr);
  bulk_transfer_.open(round_);
  for (auto& [id, hand] : hands_) {
    hand.pinned.clear();
    hand.asked.clear();
    hand.has_broadcast = hand.is_careful = false;
    hand.unsaved_bytes = 0;
  }
}

uint64_t Barrier::unsaved_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [id, hand] : hands_) bytes += hand.unsaved_bytes;
  return bytes;
}

void Barrier::set_back(std::string cause, bool is_damage) {
  if (!setback_) setback_ = Rollback{std::move(cause), is_damage};
}

void Barrier::forward_mail(const Message& message, const io::Payload& payload) {
  if (!hands_.contains(message.mail().to())) return;
  actions_.send(message.mail().to(), message,
                payload ? payload : io::Payload::of(std::string(*payload)));
}

}  // namespace bsp::coord
