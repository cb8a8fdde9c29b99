#include "coordinator/protocol/stateful/message_exchange.h"

#include <algorithm>

#include "coordinator/protocol/job.h"

namespace bsp::coord {

using proto::Message;

MessageExchange::MessageExchange(StatefulJob& job, WorkerActions& actions, uint32_t partitions,
                                 Duration stall_limit)
    : job_(job),
      actions_(actions),
      partitions_(partitions),
      stall_limit_(stall_limit),
      batch_bytes_(std::clamp<uint64_t>(job.memory() / 128, 1, uint64_t{1} << 20)) {}

void MessageExchange::on_connected(int32_t epoch, WorkerId self) {
  epoch_ = epoch;
  self_ = self;
  generation_ = 0;
  inboxes_.clear();
}

void MessageExchange::on_directory(const proto::Round& round, std::string_view bytes) {
  proto::Directory& directory = waiting_directory_.emplace();
  BSP_CHECK(directory.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())));
  generation_ = round.generation();
  delivered_step_ = directory.step();
  inboxes_.erase(inboxes_.begin(), inboxes_.lower_bound({generation_, 0}));
  peers_.clear();
  ours_.clear();
  places_.assign(partitions_, 0);
  for (const proto::Delivery& worker : directory.workers()) {
    PartitionSet theirs;
    theirs.read_from(worker.partitions(), partitions_);
    theirs.for_each([&](uint32_t partition) { places_[partition] = peers_.size(); });
    peers_.push_back({worker.session(), worker.address()});
    if (worker.session() != self_) continue;
    ours_ = theirs;
    own_address_ = worker.address();
  }
}

void MessageExchange::restart_if_due() {
  if (const auto directory = std::exchange(waiting_directory_, std::nullopt))
    job_.restart(*directory, ours_);
}

void MessageExchange::open(const proto::Round& round) {
  round_ = round;
  is_open_ = true;
  posted_.clear();
  is_active_ = false;
  unreceipted_ = 0;
  for (Peer& peer : peers_) peer.batches = 0;
  heard();
}

bool MessageExchange::is_ready() const {
  if (!has_directory()) return false;
  if (delivered_step_ + 1 == round_.step()) return true;
  const auto inbox = inboxes_.find({generation_, round_.step() - 1});
  return inbox != inboxes_.end() && inbox->second.senders.contains(Range{0, partitions_});
}

void MessageExchange::hand_over() {
  if (delivered_step_ + 1 == round_.step()) return;
  Inbox inbox = std::move(inboxes_.extract({generation_, ++delivered_step_}).mapped());
  if (inbox.error) throw Error(*inbox.error);
  job_.deliver(std::move(inbox.letters));
}

void MessageExchange::post(Range node) {
  taken_.clear();
  for (uint32_t partition = node.begin; partition < node.end; ++partition)
    is_active_ |= !job_.take_outgoing(partition, taken_);
  is_active_ |= !taken_.empty();
  Inbox& own_bag = inboxes_[{generation_, round_.step()}];
  for (Letter& letter : taken_) {
    Peer& peer = peers_[places_[letter.to]];
    if (peer.id == self_) {
      own_bag.letters.push_back(std::move(letter));
      continue;
    }
    if (letter.bytes->size() > window()) {
      send_in_pieces(peer, letter);
      continue;
    }
    peer.bytes += letter.bytes->size();
    peer.letters.push_back(std::move(letter));
    if (peer.bytes >= batch_bytes_) send_batch(peer, /*is_last=*/false);
  }
  posted_.add(node);
  if (posted_ != ours_) return;
  own_bag.senders.add(ours_);
  last_went_by_leader_ = round_.mail_by_leader();
  for (Peer& peer : peers_) {
    if (peer.id != self_) send_batch(peer, /*is_last=*/true);
  }
}

// Or a letter that is long on its way would look like mail that has stopped coming.
void MessageExchange::send_in_pieces(Peer& peer, const Letter& letter) {
  const auto owner =
      std::make_shared<std::pair<io::SpillStore::Handle, std::string>>(letter.bytes, "");
  const io::Payload whole(letter.bytes->read(owner->second), owner);
  for (uint64_t offset = 0; offset < whole.size(); offset += window()) {
    const io::Payload piece = whole.part(offset, window());
    start_batch(peer, piece.size(), /*is_last=*/false);
    list_in_batch(letter, piece.size());
    dispatch(peer.address, piece);
  }
}

void MessageExchange::send_batch(Peer& peer, bool is_last) {
  const uint64_t size = std::exchange(peer.bytes, 0);
  start_batch(peer, size, is_last);
  if (size == 0) return dispatch(peer.address, nullptr);
  io::Buffer& bytes = batch_.start();
  bytes.reserve(size);
  for (const Letter& letter : peer.letters) {
    list_in_batch(letter, letter.bytes->size());
    bytes.append(letter.bytes->read(read_buffer_));
  }
  peer.letters.clear();
  dispatch(peer.address, batch_.payload());
}

void MessageExchange::start_batch(Peer& peer, uint64_t size, bool is_last) {
  out_.Clear();
  out_.set_kind(Message::MAIL);
  *out_.mutable_round() = round_;
  out_.mutable_piece()->set_index(peer.batches++);
  proto::Mail& mail = *out_.mutable_mail();
  mail.set_from(self_);
  mail.set_to(peer.id);
  if (is_last) {
    ours_.write_to(out_.mutable_partitions());
  } else {
    if (!is_congested()) heard();
    mail.set_owed(size);
    unreceipted_ += size;
    *out_.mutable_head() = own_address_;
  }
}

void MessageExchange::list_in_batch(const Letter& letter, uint64_t size) {
  proto::Mail& mail = *out_.mutable_mail();
  mail.add_senders(letter.from);
  mail.add_receivers(letter.to);
  mail.add_sizes(size);
}

void MessageExchange::dispatch(const proto::Address& address, const io::Payload& payload) {
  if (out_.round().mail_by_leader()) return actions_.send(out_, payload);
  actions_.send_to_peer(address, out_, payload);
}

// It waits in our links' queues, or in the leader's.
bool MessageExchange::is_congested() const { return unreceipted_ > window(); }

// Mail may overtake its generation's directory.
bool MessageExchange::is_for_us(const Message& message) const {
  return message.round().epoch() == epoch_ && message.mail().to() == self_ &&
         message.round().generation() >= generation_;
}

void MessageExchange::on_mail(const Message& message, std::string_view bytes) {
  if (!is_for_us(message)) return;
  const proto::Mail& mail = message.mail();
  Inbox& inbox = inboxes_[{message.round().generation(), message.round().step()}];
  unpack(message, bytes, inbox);
  // A link that broke and was made again may have lost a batch, or may bring it after the last.
  Consignment& consignment = inbox.consignments[mail.from()];
  if (!message.partitions().empty()) {
    consignment.batches_sent = message.piece().index() + 1;
    consignment.senders.read_from(message.partitions(), partitions_);
  }
  if (++consignment.batches == consignment.batches_sent) inbox.senders.add(consignment.senders);
  heard();
  if (!mail.has_owed()) return;
  out_.Clear();
  out_.set_kind(Message::RECEIPT);
  *out_.mutable_round() = message.round();
  out_.mutable_mail()->set_to(mail.from());
  out_.mutable_mail()->set_owed(mail.owed());
  dispatch(message.head(), nullptr);
}

// A full disk is reported by the round that needs the letters, which may not be open yet.
void MessageExchange::unpack(const Message& message, std::string_view bytes, Inbox& inbox) {
  const proto::Mail& mail = message.mail();
  try {
    for (int i = 0; i < mail.sizes_size() && !inbox.error; ++i) {
      BSP_CHECK(mail.sizes(i) <= bytes.size());
      inbox.letters.push_back({mail.senders(i), mail.receivers(i),
                               job_.spill_store().keep(std::string(bytes.substr(0, mail.sizes(i)))),
                               message.piece().index()});
      bytes.remove_prefix(mail.sizes(i));
    }
  } catch (const Error& error) {
    inbox.error = error;
  }
}

void MessageExchange::on_receipt(const Message& message) {
  if (!is_for_us(message) || !same_round(message.round(), round_)) return;
  unreceipted_ -= message.mail().owed();
  heard();
}

void MessageExchange::heard() {
  last_heard_ = actions_.now();
  actions_.wake_by(last_heard_ + stall_limit_);
}

// What goes by the leader needs no deadline: heartbeats watch over its links.
void MessageExchange::on_wake() {
  if (!is_open_ || !has_directory()) return;
  const bool awaits_receipts = is_congested() && posted_ != ours_ && !round_.mail_by_leader();
  const bool awaits_letters = !is_ready() && !last_went_by_leader_;
  if (!awaits_receipts && !awaits_letters) return;
  if (actions_.now() < last_heard_ + stall_limit_)
    return actions_.wake_by(last_heard_ + stall_limit_);
  out_.Clear();
  out_.set_kind(Message::STALLED);
  *out_.mutable_round() = round_;
  actions_.send(out_, nullptr);
}

}  // namespace bsp::coord
