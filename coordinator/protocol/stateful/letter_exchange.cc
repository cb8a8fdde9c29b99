#include "coordinator/protocol/stateful/letter_exchange.h"

#include <algorithm>

namespace bsp::coord {

using proto::Message;

LetterExchange::LetterExchange(const WorkerContext& context, StatefulApp& app)
    : context_(context),
      app_(app),
      batch_bytes_(std::clamp<uint64_t>(app.memory() / 128, 1, uint64_t{1} << 20)) {}

void LetterExchange::on_connected(Epoch epoch, WorkerId self) {
  epoch_ = epoch;
  self_ = self;
  generation_ = 0;
  inboxes_.clear();
}

void LetterExchange::on_partition_map(uint32_t generation, const proto::PartitionMap& map) {
  generation_ = generation;
  delivered_ = Step(map.step());
  inboxes_.erase(inboxes_.begin(), inboxes_.lower_bound({generation_, Step()}));
  peers_.clear();
  ours_.clear();
  peer_of_.assign(context_.shape.partitions, 0);
  for (const proto::WorkerShare& worker : map.workers()) {
    const auto theirs = PartitionSet::from_pairs(worker.partitions(), context_.shape.partitions);
    theirs.for_each([&](uint32_t partition) { peer_of_[partition] = peers_.size(); });
    peers_.push_back({WorkerId(worker.session()), worker.address()});
    if (peers_.back().id != self_) continue;
    ours_ = theirs;
    own_address_ = worker.address();
  }
}

void LetterExchange::open() {
  is_open_ = is_quiet_ = true;
  finished_.clear();
  unacknowledged_ = 0;
  for (Peer& peer : peers_) peer.batches = 0;
  stall_timer_.restart();
}

bool LetterExchange::is_ready() const {
  if (!has_partition_map()) return false;
  if (is_delivered()) return true;
  const auto inbox = inboxes_.find({generation_, Step(context_.round.step() - 1)});
  return inbox != inboxes_.end() && inbox->second.complete.contains(context_.shape.all());
}

void LetterExchange::deliver() {
  if (is_delivered()) return;
  delivered_ = delivered_ + 1;
  Inbox inbox = std::move(inboxes_.extract({generation_, delivered_}).mapped());
  if (inbox.error) throw Error(*inbox.error);
  app_.deliver(std::move(inbox.letters));
}

void LetterExchange::send_outgoing(Range node) {
  outgoing_.clear();
  for (uint32_t partition = node.begin; partition < node.end; ++partition)
    is_quiet_ &= app_.take_outgoing(partition, outgoing_);
  is_quiet_ &= outgoing_.empty();
  Inbox& own_inbox = inboxes_[{generation_, Step(context_.round.step())}];
  for (Letter& letter : outgoing_) {
    Peer& peer = peers_[peer_of_[letter.to]];
    if (peer.id == self_) {
      own_inbox.letters.push_back(std::move(letter));
    } else if (letter.bytes->size() > window()) {
      send_in_pieces(peer, letter);
    } else {
      peer.unsent_bytes += letter.bytes->size();
      peer.unsent.push_back(std::move(letter));
      if (peer.unsent_bytes >= batch_bytes_) send_batch(peer, /*is_last=*/false);
    }
  }
  finished_.add(node);
  if (finished_ != ours_) return;
  own_inbox.complete.add(ours_);
  last_went_by_leader_ = context_.round.mail_by_leader();
  for (Peer& peer : peers_) {
    if (peer.id != self_) send_batch(peer, /*is_last=*/true);
  }
}

// In one piece, a large letter could take so long that the mail would seem to have stalled.
void LetterExchange::send_in_pieces(Peer& peer, const Letter& letter) {
  const auto owner =
      std::make_shared<std::pair<io::SpillStore::Handle, std::string>>(letter.bytes, "");
  const io::Payload whole(letter.bytes->read(owner->second), owner);
  for (uint64_t offset = 0; offset < whole.size(); offset += window()) {
    const io::Payload piece = whole.part(offset, window());
    start_batch(peer, piece.size(), /*is_last=*/false);
    list_in_batch(letter, piece.size());
    send(peer.address, batch_, piece);
  }
}

void LetterExchange::send_batch(Peer& peer, bool is_last) {
  const uint64_t size = std::exchange(peer.unsent_bytes, 0);
  start_batch(peer, size, is_last);
  if (size == 0) return send(peer.address, batch_, nullptr);
  io::Buffer& bytes = payloads_.start();
  bytes.reserve(size);
  for (const Letter& letter : peer.unsent) {
    list_in_batch(letter, letter.bytes->size());
    bytes.append(letter.bytes->read(read_buffer_));
  }
  peer.unsent.clear();
  send(peer.address, batch_, payloads_.payload());
}

void LetterExchange::start_batch(Peer& peer, uint64_t size, bool is_last) {
  proto::LetterBatch& mail = compose(batch_, context_.round, &Message::mutable_mail);
  mail.set_from(self_.value());
  mail.set_to(peer.id.value());
  mail.set_batch(peer.batches++);
  if (is_last) return ours_.write_to(mail.mutable_finished());
  if (!is_congested()) stall_timer_.restart();
  unacknowledged_ += size;
  *mail.mutable_receipt_to() = own_address_;
}

void LetterExchange::list_in_batch(const Letter& letter, uint64_t size) {
  proto::LetterBatch& mail = *batch_.mutable_mail();
  mail.add_senders(letter.from);
  mail.add_receivers(letter.to);
  mail.add_sizes(size);
}

void LetterExchange::send(const proto::Address& to, const Message& message,
                          const io::Payload& payload) {
  if (message.round().mail_by_leader()) return context_.actions.send(message, payload);
  context_.actions.send_to_peer(to, message, payload);
}

// Mail may overtake its generation's partition map.
bool LetterExchange::is_for_us(const proto::Round& round, uint64_t to) const {
  return Epoch(round.epoch()) == epoch_ && WorkerId(to) == self_ &&
         round.generation() >= generation_;
}

void LetterExchange::on_mail(const proto::Round& round, const proto::LetterBatch& mail,
                             std::string_view bytes) {
  if (!is_for_us(round, mail.to())) return;
  Inbox& inbox = inboxes_[{round.generation(), Step(round.step())}];
  unpack(mail, bytes, inbox);
  // A link that broke and was made again may have lost a batch, or may bring it after the last.
  Batches& batches = inbox.batches[WorkerId(mail.from())];
  if (!mail.finished().empty()) {
    batches.sent = mail.batch() + 1;
    batches.senders.read_from(mail.finished(), context_.shape.partitions);
  }
  if (++batches.received == batches.sent) inbox.complete.add(batches.senders);
  stall_timer_.restart();
  if (!mail.has_receipt_to()) return;
  Message message;
  proto::Receipt& receipt = compose(message, round, &Message::mutable_receipt);
  receipt.set_to(mail.from());
  receipt.set_bytes(bytes.size());
  send(mail.receipt_to(), message, nullptr);
}

// A full disk is reported by the round that needs the letters, which may not be open yet.
void LetterExchange::unpack(const proto::LetterBatch& mail, std::string_view bytes, Inbox& inbox) {
  try {
    for (int i = 0; i < mail.sizes_size() && !inbox.error; ++i) {
      BSP_CHECK(mail.sizes(i) <= bytes.size());
      inbox.letters.push_back({mail.senders(i), mail.receivers(i),
                               app_.spill_store().keep(std::string(bytes.substr(0, mail.sizes(i)))),
                               mail.batch()});
      bytes.remove_prefix(mail.sizes(i));
    }
  } catch (const Error& error) {
    inbox.error = error;
  }
}

void LetterExchange::on_receipt(const proto::Round& round, const proto::Receipt& receipt) {
  if (!is_for_us(round, receipt.to()) || !same_round(round, context_.round)) return;
  unacknowledged_ -= receipt.bytes();
  stall_timer_.restart();
}

// What goes by the leader needs no deadline, since heartbeats watch over its links.
void LetterExchange::on_wake() {
  if (!is_open_ || !has_partition_map()) return;
  const bool awaits_receipts =
      is_congested() && finished_ != ours_ && !context_.round.mail_by_leader();
  const bool awaits_mail = !is_ready() && !last_went_by_leader_;
  if (awaits_receipts || awaits_mail) stall_timer_.check();
}

}  // namespace bsp::coord
