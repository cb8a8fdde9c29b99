// What a worker is told, and what it says. How it gets through its work is in worker_tasks.cc.
#include "coordinator/protocol/worker/worker.h"

namespace bsp::coord {
namespace {

using proto::Message;

constexpr Duration kUsageInterval = 5ms;
// Steps that come this thick would feel the reports.
constexpr uint32_t kManyMessages = 8;
constexpr Duration kUsageIntervalAmongMany = 50ms;
// Less is moved so soon that timing it would show in the step.
constexpr size_t kBulkyBytes = size_t{64} << 10;

// Longer than the leader takes to notice a frozen worker, which is the cheaper remedy.
Duration stall_limit(const proto::Spec& spec) {
  return Duration(spec.settings().peer_timeout_us()) * 3 / 2;
}

auto order_of(const proto::Round& round) {
  return std::tuple(round.generation(), round.step(), round.attempt());
}

}  // namespace

Worker::Worker(WorkerJob& job, WorkerActions& actions, ActivityTimer& activity_timer,
               uint32_t threads, const proto::Spec& spec)
    : job_(job),
      actions_(actions),
      activity_timer_(activity_timer),
      shape_(job.shape()),
      threads_(threads),
      answers_singly_(spec.parameters().min_ratio() < 1),
      has_layout_(!shape_.has_input),
      outbox_(job),
      bulk_transfer_(job, actions, outbox_, stall_limit(spec)) {
  if (shape_.is_stateful)
    exchange_.emplace(*job.shards(), actions, shape_.partitions, stall_limit(spec));
}

void Worker::claim(const PartitionSet& partitions) {
  lease_ = claimed_ = partitions;
  pump();
}

void Worker::on_layout(io::Payload layout) {
  waiting_layout_ = std::move(layout);
  pump();
}

void Worker::on_connected(const proto::Join& join) {
  connected_ = true;
  session_ = {join.epoch(), join.session()};
  newest_opened_.reset();
  if (exchange_) exchange_->on_connected(join.epoch(), join.session());
  *compose(Message::JOIN).mutable_join() = join;
  out_.mutable_join()->set_threads(threads_);
  send_holdings();
}

void Worker::on_disconnected() {
  connected_ = false;
  abandon_round();
  if (leaving_) actions_.released();
}

void Worker::on_wake() {
  bulk_transfer_.on_wake();
  if (exchange_) exchange_->on_wake();
}

void Worker::on_leave() {
  leaving_ = holdings_changed_ = true;
  if (!connected_) return actions_.released();
  pump();
}

void Worker::on_message(const Message& message, std::string_view payload) {
  if (payload.size() >= kBulkyBytes) note_transfer(true);
  dispatch(message, payload);
  note_transfer(bulk_transfer_.is_busy());
}

void Worker::dispatch(const Message& message, std::string_view payload) {
  switch (message.kind()) {
    case Message::LEASE:
      lease_.read_from(message.partitions(), shape_.partitions);
      holdings_changed_ = true;
      break;
    case Message::FORWARD:
      return on_forward(message, payload);
    case Message::OPEN:
      if (!is_news(message)) return on_old_news(message);
      on_open(message, payload);
      [[fallthrough]];
    case Message::ASK:
      on_ask(message);
      break;
    case Message::RESULT:
      if (connected_) fan_in_.on_report(message, payload);
      return;
    case Message::WITHDRAW:
      on_withdraw(message);
      break;
    case Message::STATE:
      if (!same_round(message.round(), round_)) break;
      job_.adopt_state(payload);
      state_ = StateCopy::kHere;
      break;
    case Message::RELAY:
      bulk_transfer_.on_relay(message, payload);
      break;
    case Message::TRANSFER:
      return bulk_transfer_.on_transfer(message, payload);
    case Message::SLICE:
      return bulk_transfer_.on_slice(message.piece(), payload);
    case Message::DIRECTORY:
      on_directory(message, payload);
      break;
    case Message::MAIL:
      exchange_->on_mail(message, payload);
      break;
    case Message::RECEIPT:
      exchange_->on_receipt(message);
      break;
    case Message::RELEASE:
      return actions_.released();
    default:
      break;
  }
  pump();
}

void Worker::on_forward(const Message& message, std::string_view broadcast) {
  const io::Payload shared = io::Payload::of(std::string(broadcast));
  Message open;
  open.set_kind(Message::OPEN);
  *open.mutable_round() = message.round();
  *open.mutable_head() = message.deliveries(0).address();
  fan_in_.lead(message.round(), message.deliveries_size());
  // Our own comes last: the others must not wait for our answer.
  for (int i = message.deliveries_size() - 1; i >= 0; --i) {
    const proto::Delivery& delivery = message.deliveries(i);
    open.set_session(delivery.session());
    *open.mutable_partitions() = delivery.partitions();
    i > 0 ? actions_.send_to_peer(delivery.address(), open, shared) : on_message(open, broadcast);
  }
}

// An OPEN that another worker passes on may be second, late, or meant for an earlier connection.
bool Worker::is_news(const Message& open) const {
  if (open.has_session() &&
      (!connected_ || session_ != std::pair(open.round().epoch(), open.session())))
    return false;
  return newest_opened_ < order_of(open.round());
}

void Worker::on_old_news(const Message& open) {
  if (open.has_head()) return fan_in_.decline(open);
  if (same_round(open.round(), round_)) fan_in_.go_direct();
}

void Worker::on_open(const Message& message, std::string_view broadcast) {
  newest_opened_ = order_of(message.round());
  abandon_round();
  if (message.round().phase() != round_.phase() ||
      message.round().generation() != round_.generation())
    answer_time_.reset();
  round_ = message.round();
  // Partitions are timed in one round for each report, which short steps would otherwise feel.
  times_round_ = round_.phase() == proto::COMPUTE && std::exchange(timing_is_due_, false);
  outbox_.open(round_);
  fan_in_.follow(message);
  bulk_transfer_.open(round_, message.relayed());
  if (is_pinned()) exchange_->open(round_);
  broadcast_bytes_ = broadcast.size();
  if (message.relayed()) return;
  job_is_open_ = answering_ == 0 && !is_pinned() && can_answer();
  if (job_is_open_) return job_.open(round_, broadcast);
  waiting_broadcast_ = io::Payload::of(std::string(broadcast));
}

// The next round's OPEN, passed on by another worker, may have overtaken these two.
void Worker::on_ask(const Message& message) {
  if (!same_round(message.round(), round_)) return;
  careful_ |= message.careful();
  incoming_.read_from(message.partitions(), shape_.partitions);
  lease_.add(incoming_);
  // Asked again after a withdrawal that came too late to stop anything.
  incoming_.remove(outbox_.held());
  for (const Task& task : running_) {
    if (!task.answers || task.cancelled) continue;
    incoming_.remove(task.node);
    incoming_.remove(task.pool.partitions);
  }
  todo_.add(incoming_);
}

void Worker::on_withdraw(const Message& message) {
  if (!same_round(message.round(), round_)) return;
  incoming_.read_from(message.partitions(), shape_.partitions);
  for (Task& task : running_) {
    // The answers that it was adding to go with it.
    if (incoming_.contains(task.node) && !task.cancelled.exchange(true))
      todo_.add(task.pool.partitions);
  }
  todo_.remove(incoming_);
}

void Worker::abandon_round() {
  for (Task& task : running_) task.cancelled = true;
  todo_.clear();
  bulk_transfer_.open(round_, /*awaits_broadcast=*/false);
  outbox_.discard();
  fan_in_.leave();
  job_is_open_ = false;
  waiting_broadcast_ = nullptr;
  state_ = StateCopy::kAbsent;
  careful_ = false;
  copied_.clear();
  if (exchange_) exchange_->close();
}

bool Worker::can_answer() const {
  return round_.phase() == proto::SURVEY || (has_layout_ && (!exchange_ || exchange_->is_ready()));
}

Message& Worker::compose(Message::Kind kind) {
  out_.Clear();
  out_.set_kind(kind);
  *out_.mutable_round() = round_;
  if (connected_ && is_usage_due()) {
    const Time now = actions_.now();
    *out_.mutable_usage() = job_.take_usage();
    out_.mutable_counters()->Swap(&timings_);
    activity_timer_.read(now, *out_.mutable_counters());
    timing_is_due_ = true;
    usage_sent_at_ = now;
    messages_since_usage_ = 0;
  }
  return out_;
}

bool Worker::is_usage_due() {
  const Time now = task_ended_at_ ? *task_ended_at_ : actions_.now();
  task_ended_at_.reset();
  // The leader paces the checkpoints of stateful partitions by it.
  const bool can_wait = ++messages_since_usage_ > kManyMessages && !exchange_ &&
                        out_.kind() == Message::RESULT && round_.phase() == proto::COMPUTE;
  return !usage_sent_at_ ||
         now - *usage_sent_at_ >= (can_wait ? kUsageIntervalAmongMany : kUsageInterval);
}

void Worker::send_answers(bool are_all) {
  try {
    const io::Payload bytes = outbox_.take(*compose(Message::RESULT).mutable_result());
    has_bulky_results_ = bytes.size() >= kBulkyBytes;
    if (is_pinned()) out_.mutable_result()->set_is_active(exchange_->is_active());
    fan_in_.send(out_, bytes, are_all);
  } catch (const Error& error) {
    give_up_answers(error);
  }
}

// They could not be combined or encoded.
void Worker::give_up_answers(const Error& error) {
  send_failure(outbox_.held(), outbox_.held().runs().front().begin, error);
  outbox_.discard();
}

void Worker::send_failure(const PartitionSet& abandoned, uint32_t culprit, const Error& error) {
  abandoned.write_to(compose(Message::FAILURE).mutable_partitions());
  proto::Failure& failure = *out_.mutable_failure();
  failure.set_partition(culprit);
  failure.set_status(static_cast<int>(error.status()));
  failure.set_cause(error.what());
  failure.set_kind(static_cast<int>(error.kind()));
  if (is_pinned()) failure.set_is_damage(job_.shards()->is_checkpoint_damaged());
  actions_.send(out_, nullptr);
}

// Completes and sends the message that is being composed.
void Worker::send_holdings() {
  proto::Holdings& holdings = *out_.mutable_holdings();
  lease_.write_to(holdings.mutable_leased());
  loaded_.write_to(holdings.mutable_loaded());
  holdings.set_load_us(load_time_.count());
  holdings.set_leaving(leaving_);
  actions_.send(out_, nullptr);
}

void Worker::note_transfer(bool is_under_way) {
  const auto activity = is_under_way ? proto::Counters::TRANSFER : proto::Counters::WAIT;
  if (activity != transfer_.activity) activity_timer_.note(transfer_, activity, actions_.now());
}

}  // namespace bsp::coord
