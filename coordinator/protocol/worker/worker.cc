#include "coordinator/protocol/worker/worker.h"

#include <functional>
#include <utility>

namespace bsp::coord {
namespace {

using proto::Message;

// Less is moved so soon that timing it would show in the step.
constexpr size_t kBulkyBytes = size_t{64} << 10;
constexpr size_t kFullResultBytes = size_t{256} << 10;

}  // namespace

Worker::Worker(WorkerApp& app, WorkerActions& actions, ActivityTimer& activity_timer,
               uint32_t threads, const proto::Spec& spec)
    : context_{app, actions, app.shape(), Duration(spec.settings().peer_timeout_us()),
               spec.parameters().min_ratio() < 1},
      session_(context_, activity_timer),
      tasks_(context_, partitions_, results_, activity_timer, threads, *this),
      hooks_(make_partition_hooks(context_)),
      slices_(context_, std::bind_front(&ResultBuffer::kept_arrays, &results_)) {}

void Worker::claim(const PartitionSet& partitions) {
  partitions_.claim(partitions);
  advance();
}

void Worker::on_layout(io::Payload layout) {
  partitions_.offer_layout(std::move(layout));
  advance();
}

void Worker::on_connected(const proto::Join& join) {
  session_.connect(Epoch(join.epoch()), WorkerId(join.session()));
  hooks_->on_connected(Epoch(join.epoch()), WorkerId(join.session()));
  proto::Join& body = session_.compose(&Message::mutable_join) = join;
  body.set_threads(tasks_.threads());
  partitions_.describe(*body.mutable_holdings());
  session_.send();
}

void Worker::on_disconnected() {
  session_.disconnect();
  abandon_round();
  if (partitions_.is_leaving()) context_.actions.released();
}

void Worker::on_wake() {
  chain_.on_wake();
  slices_.on_wake();
  hooks_->on_wake();
}

void Worker::on_leave() {
  partitions_.leave();
  if (!session_.is_connected()) return context_.actions.released();
  advance();
}

void Worker::on_message(const Message& message, std::string_view payload) {
  if (payload.size() >= kBulkyBytes) tasks_.set_transferring(true);
  if (dispatch(message, payload)) advance();
  tasks_.set_transferring(is_transferring());
}

bool Worker::dispatch(const Message& message, std::string_view payload) {
  // The next round's OPEN, passed on by another worker, may have overtaken what the leader sent.
  const bool is_current = same_round(message.round(), context_.round);
  switch (message.kind_case()) {
    case Message::kLease:
      partitions_.set_lease(message.lease());
      return true;
    case Message::kOpen:
      return on_open(message, payload);
    case Message::kAsk:
      if (is_current) on_request(message.ask());
      return true;
    case Message::kWithdraw:
      if (is_current) tasks_.withdraw(message.withdraw());
      return true;
    case Message::kState:
      if (!is_current) return true;
      context_.app.adopt_state(payload);
      state_ = StateCopy::kHere;
      return true;
    case Message::kRelease:
      context_.actions.released();
      return false;
    case Message::kForward:
      return on_open(tree_.forward(message, payload), payload);
    case Message::kResult:
      if (session_.is_connected()) tree_.on_member_result(message, payload);
      return false;
    case Message::kRelay:
      chain_.on_relay(message, payload);
      return true;
    case Message::kTransfer:
      slices_.on_transfer(message, payload);
      return false;
    case Message::kSlice:
      slices_.on_slice(message.slice(), payload);
      return false;
    case Message::kPartitionMap:
      if (context_.round.epoch() != message.round().epoch() ||
          context_.round.generation() < message.round().generation())
        abandon_round();
      [[fallthrough]];
    default:
      hooks_->on_message(message, payload);
      return true;
  }
}

bool Worker::on_open(const Message& message, std::string_view broadcast) {
  const proto::Round& round = message.round();
  const proto::Request& request = message.open();
  if (!session_.accept_open(message)) {
    if (request.has_head()) {
      tree_.decline(round, request);
    } else if (same_round(round, context_.round)) {
      tree_.answer_directly(round);
    }
    return false;
  }
  abandon_round();
  if (round.phase() != context_.round.phase() || round.generation() != context_.round.generation())
    tasks_.forget_answer_time();
  context_.round = round;
  tasks_.open(broadcast.size(), round.phase() == proto::COMPUTE && session_.take_timing_due());
  results_.open(round);
  tree_.on_open(request);
  hooks_->open();
  on_request(request);
  if (request.is_relayed()) {
    chain_.await_broadcast();
  } else if (!try_to_open_app(broadcast)) {
    waiting_broadcast_ = io::Payload::of(std::string(broadcast));
  }
  return true;
}

void Worker::on_request(const proto::Request& request) {
  is_isolated_ |= request.is_isolated();
  tasks_.add(request);
}

void Worker::abandon_round() {
  tasks_.cancel_all();
  results_.discard();
  tree_.abandon();
  chain_.abandon();
  slices_.abandon();
  hooks_->close();
  waiting_broadcast_ = nullptr;
  is_job_open_ = is_isolated_ = false;
  state_ = StateCopy::kAbsent;
}

// False if the broadcast has to wait: for tasks of the round before, for the layout, or for mail.
bool Worker::try_to_open_app(std::string_view broadcast) {
  if (tasks_.is_answering()) return false;
  if (context_.round.phase() != proto::SURVEY && !partitions_.has_layout()) return false;
  try {
    if (!hooks_->deliver_mail()) return false;
  } catch (const Error& error) {
    send_failure(tasks_.todo(), tasks_.todo().empty() ? 0 : tasks_.todo().front(), error);
    abandon_round();
    return true;
  }
  context_.app.open(context_.round, broadcast);
  is_job_open_ = true;
  return true;
}

// Does whatever can be done now.
void Worker::advance() {
  if (tasks_.is_idle()) partitions_.adopt_offered_layout();
  if (io::Payload relayed = chain_.take_broadcast()) waiting_broadcast_ = std::move(relayed);
  if (!tasks_.is_answering()) hooks_->restore_if_due();
  if (waiting_broadcast_ && try_to_open_app(*waiting_broadcast_)) waiting_broadcast_ = nullptr;
  start_answering();
  if (partitions_.take_changed()) {
    partitions_.drop_unleased(/*except=*/tasks_.todo());
    partitions_.describe(session_.compose(&Message::mutable_holdings));
    session_.send();
  }
  if (!results_.held().empty()) {
    const bool sends_at_end = context_.combines() && !context_.answers_singly;
    if (!sends_at_end || tasks_.has_answered_all()) send_results(/*are_all=*/sends_at_end);
  }
  if (!is_isolated_) tasks_.start_loading();
  tasks_.set_transferring(is_transferring() ||
                          (has_bulky_results_ && context_.actions.congested()));
}

void Worker::start_answering() {
  while (is_job_open_ && !hooks_->is_congested()) {
    const std::optional<Range> node = tasks_.next_to_answer();
    if (!node || awaits_state(*node)) return;
    tasks_.start_answering(*node);
  }
}

// Asks the leader for its State, if a partition needs that to restore its cache.
bool Worker::awaits_state(Range node) {
  if (state_ == StateCopy::kHere) return false;
  for (uint32_t partition = node.begin; partition < node.end; ++partition) {
    if (!context_.app.needs_state(partition)) continue;
    if (std::exchange(state_, StateCopy::kRequested) == StateCopy::kAbsent) {
      session_.compose(&Message::mutable_need_state);
      session_.send();
    }
    return true;
  }
  return false;
}

void Worker::on_answered(TaskRunner::Task& task) {
  ResultBuffer::Accumulator& output = task.output;
  if (task.error) return send_failure(output.partitions, task.track.partition, *task.error);
  session_.add_timings(task.timings, task.ended);
  if (has_bulky_results_) tasks_.set_transferring(true);
  try {
    hooks_->on_answered(task.node);
  } catch (const Error& error) {
    output.answer = nullptr;
    return send_failure(output.partitions, task.node.begin, error);
  }
  if (task.accumulates) return results_.put_accumulator(output);
  try {
    results_.add(task.node, std::move(output.answer));
  } catch (const Error& error) {
    return discard_results(error);
  }
  if (results_.bytes_encoded() >= kFullResultBytes) send_results(/*are_all=*/false);
}

void Worker::send_results(bool are_all) {
  try {
    proto::Result& result = session_.compose(&Message::mutable_result);
    const io::Payload bytes = results_.take(result);
    has_bulky_results_ = bytes.size() >= kBulkyBytes;
    if (hooks_->votes_to_halt()) result.set_votes_to_halt(true);
    tree_.send_result(session_.message(), bytes, are_all);
  } catch (const Error& error) {
    discard_results(error);
  }
}

// They could not be combined or encoded.
void Worker::discard_results(const Error& error) {
  send_failure(results_.held(), results_.held().front(), error);
  results_.discard();
}

void Worker::send_failure(const PartitionSet& abandoned, uint32_t culprit, const Error& error) {
  proto::Failure& failure = session_.compose(&Message::mutable_failure);
  abandoned.write_to(failure.mutable_abandoned());
  failure.set_partition(culprit);
  failure.set_status(static_cast<int>(error.status()));
  failure.set_cause(error.what());
  failure.set_kind(static_cast<int>(error.kind()));
  failure.set_is_damage(hooks_->is_checkpoint_damaged());
  session_.send();
}

}  // namespace bsp::coord
