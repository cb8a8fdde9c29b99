// How a worker gets through its work. What it is told, and what it says, is in worker.cc.
#include <algorithm>

#include "coordinator/protocol/worker/worker.h"
#include "io/base/error.h"

namespace bsp::coord {
namespace {

using proto::Message;

// A hand-off between threads costs about as much as a small step. So work this short stays on the
// loop, and a thread is given about kTaskLength at a time: longer if no other could share the work.
constexpr Duration kShortWork = 100us;
constexpr Duration kShortWorkOnOneThread = 5ms;
constexpr Duration kTaskLength = 1ms;
constexpr Duration kTaskLengthOnOneThread = 20ms;
// Work on the loop is answered before a lent broadcast is returned, so both ends need a second
// buffer.
constexpr size_t kLargeBroadcastBytes = size_t{8} << 20;
constexpr size_t kFullBatchBytes = size_t{256} << 10;

}  // namespace

// Does whatever can be done now. Every event ends here.
void Worker::pump() {
  adopt_what_waits();
  while (answering_ < threads_) {
    const auto node = next_to_answer();
    if (!node) break;
    start(*node, /*answers=*/true);
  }
  if (std::exchange(holdings_changed_, false)) {
    drop_unleased();
    compose(Message::HOLDINGS);
    send_holdings();
  }
  const bool all_answered = todo_.empty() && std::ranges::none_of(running_, [](const Task& task) {
                              return task.answers && !task.cancelled;
                            });
  if (!outbox_.held().empty() && (all_answered || !combines() || answers_singly_))
    send_answers(all_answered && combines() && !answers_singly_);
  while (running_.size() < threads_ && !careful_ && !waiting_layout_) {
    const auto partition = next_to_load();
    if (!partition) break;
    start(Range::of(*partition), /*answers=*/false);
  }
  note_transfer(bulk_transfer_.is_busy() || (has_bulky_results_ && actions_.congested()));
}

void Worker::adopt_what_waits() {
  if (waiting_layout_ && running_.empty()) {
    job_.adopt_layout(*std::exchange(waiting_layout_, nullptr));
    has_layout_ = true;
    ready_.clear();
    unloadable_.clear();
  }
  if (io::Payload relayed = bulk_transfer_.take_broadcast())
    waiting_broadcast_ = std::move(relayed);
  if (exchange_ && answering_ == 0) exchange_->restart_if_due();
  if (waiting_broadcast_ && answering_ == 0 && can_answer()) {
    if (is_pinned() && !take_mail()) return;
    job_.open(round_, *waiting_broadcast_);
    waiting_broadcast_ = nullptr;
    job_is_open_ = true;
  }
}

std::optional<Range> Worker::next_to_answer() {
  if (todo_.empty() || !job_is_open_ || waiting_layout_) return std::nullopt;
  if (!combines() && actions_.congested()) return std::nullopt;
  if (is_pinned() && exchange_->is_congested()) return std::nullopt;
  incoming_ = todo_;
  incoming_.remove(busy_);
  // What is loaded goes first: the rest may yet be given to a worker that is about to join.
  if (!ready_.contains(incoming_)) {
    PartitionSet at_hand = incoming_ & ready_;
    if (at_hand.empty()) at_hand = incoming_ & claimed_;
    if (!at_hand.empty()) incoming_ = std::move(at_hand);
  }
  if (incoming_.empty()) return std::nullopt;

  Range run = incoming_.runs().front();
  uint64_t most = 1;
  if (combines() && !answers_singly_ && answer_time_ && is_worth_a_thread(Range::of(run.begin)) &&
      ready_.contains(run)) {
    const Duration length = threads_ == 1 ? kTaskLengthOnOneThread : kTaskLength;
    most = std::min<uint64_t>(length / std::max(*answer_time_, 1us), todo_.count() / threads_);
  }
  run.end = run.begin + std::clamp<uint64_t>(most, 1, run.size());
  const Range node = first_tree_node(run, shape_.partitions);
  for (uint32_t partition = node.begin; partition < node.end && state_ != StateCopy::kHere;
       ++partition) {
    if (!job_.needs_state(partition)) continue;
    if (std::exchange(state_, StateCopy::kRequested) == StateCopy::kAbsent) {
      actions_.send(compose(Message::NEED_STATE), nullptr);
    }
    return std::nullopt;
  }
  return node;
}

std::optional<uint32_t> Worker::next_to_load() const {
  if (leaving_ || ready_.contains(lease_)) return std::nullopt;
  const PartitionSet missing = lease_ - ready_ - busy_ - unloadable_;
  if (missing.empty()) return std::nullopt;
  return missing.runs().front().begin;
}

bool Worker::is_worth_a_thread(Range node) const {
  if (!answer_time_ || !ready_.contains(node) || round_.phase() != proto::COMPUTE ||
      answers_singly_ || broadcast_bytes_ >= kLargeBroadcastBytes)
    return true;
  return *answer_time_ * todo_.count() > (threads_ == 1 ? kShortWorkOnOneThread : kShortWork);
}

void Worker::start(Range node, bool answers) {
  const bool on_a_thread = !answers || is_worth_a_thread(node);
  if (idle_.empty()) idle_.emplace_back();
  const auto task = idle_.begin();
  running_.splice(running_.end(), idle_, task);
  task->node = node;
  task->answers = answers;
  task->loads = !ready_.contains(node);
  task->cancelled.store(false, std::memory_order_relaxed);
  task->accumulates = answers && job_.accumulates();
  task->pool.partitions.clear();
  task->answering =
      round_.phase() == proto::SURVEY ? proto::Counters::LOAD : proto::Counters::COMPUTE;
  task->is_alone =
      !on_a_thread && running_.size() == 1 && transfer_.activity == proto::Counters::WAIT;
  task->is_timed = times_round_;
  task->timings.clear();
  if (task->accumulates && !answers_singly_) outbox_.lend(task->pool);
  busy_.add(node);
  if (answers) {
    ++answering_;
    todo_.remove(node);
  }
  if (on_a_thread) {
    actions_.run([this, task] { perform(*task); },
                 [this, task] {
                   finish(task);
                   pump();
                 });
  } else {
    perform(*task);
    finish(task);
  }
}

// On any thread: it touches only the task and the job.
void Worker::perform(Task& task) {
  task.track.partition.store(task.node.begin, std::memory_order_relaxed);
  Time began = actions_.now();
  try {
    if (task.loads) {
      activity_timer_.note(task.track, proto::Counters::LOAD, began);
      task.call.store(++calls_, std::memory_order_relaxed);
      job_.prepare(task.node.begin);
      task.load_time = actions_.now() - began;
      began += task.load_time;
    }
    if (task.answers) {
      task.is_alone ? activity_timer_.begin_alone(task.track, began)
                    : activity_timer_.note(task.track, task.answering, began);
      task.pool.answer = fold(task, task.node, std::move(task.pool.answer));
    }
  } catch (const Error& error) {
    task.error = error;
  }
  task.ended = actions_.now();
  task.answer_time = (task.ended - began) / task.node.size();
  task.is_alone ? activity_timer_.end_alone(task.ended)
                : activity_timer_.note(task.track, proto::Counters::WAIT, task.ended);
  task.call.store(0, std::memory_order_relaxed);
}

// Null once the task is cancelled.
AnswerPtr Worker::fold(Task& task, Range node, AnswerPtr so_far) {
  if (task.cancelled) return nullptr;
  task.call.store(++calls_, std::memory_order_relaxed);
  if (node.size() == 1) return answer(task, node.begin, std::move(so_far));
  AnswerPtr left = fold(task, {node.begin, tree_middle(node)}, std::move(so_far));
  if (task.accumulates) return fold(task, {tree_middle(node), node.end}, std::move(left));
  AnswerPtr right = fold(task, {tree_middle(node), node.end}, nullptr);
  if (task.cancelled) return nullptr;
  job_.combine(*left, std::move(right));
  return left;
}

AnswerPtr Worker::answer(Task& task, uint32_t partition, AnswerPtr so_far) {
  task.track.partition.store(partition, std::memory_order_relaxed);
  const Time began = task.is_timed ? actions_.now() : Time();
  AnswerPtr result = job_.answer(partition, task.cancelled, std::move(so_far));
  if (task.is_timed) task.timings.emplace_back(partition, actions_.now() - began);
  return result;
}

void Worker::finish(Tasks::iterator task) {
  idle_.splice(idle_.begin(), running_, task);
  busy_.remove(task->node);
  if (task->answers) --answering_;
  holdings_changed_ |= task->loads || !lease_.contains(task->node);
  const bool wanted = task->answers && !task->cancelled;
  ResultBuffer::Pool& pool = task->pool;
  pool.partitions.add(task->node);
  if (!wanted || task->error) pool.answer = nullptr;

  if (const auto error = std::exchange(task->error, std::nullopt)) {
    unloadable_.add(task->node);
    if (wanted) send_failure(pool.partitions, task->track.partition, *error);
    return;
  }
  if (task->loads) {
    if (!loaded_.contains(task->node)) load_time_ = task->load_time;
    loaded_.add(task->node);
    ready_.add(task->node);
  }
  if (!wanted) return;
  answer_time_ = task->answer_time;
  task_ended_at_ = task->ended;
  for (const auto& [partition, time] : task->timings) {
    timings_.add_timed(partition);
    timings_.add_timed_us(time.count());
  }
  if (has_bulky_results_) note_transfer(true);
  try {
    if (is_pinned()) pass_on(task->node);
  } catch (const Error& error) {
    pool.answer = nullptr;
    return send_failure(pool.partitions, task->node.begin, error);
  }
  if (task->accumulates) return outbox_.give_back(pool);
  try {
    outbox_.add(task->node, std::move(pool.answer));
  } catch (const Error& error) {
    return give_up_answers(error);
  }
  if (outbox_.bytes_encoded() >= kFullBatchBytes) send_answers(/*are_all=*/false);
}

uint64_t Worker::oldest_call() const {
  uint64_t oldest = 0;
  for (const Task& task : running_) {
    const uint64_t call = task.call.load(std::memory_order_relaxed);
    if (call != 0 && (oldest == 0 || call < oldest)) oldest = call;
  }
  // Until there is a layout, it is our reader that runs.
  return has_layout_ ? oldest : 0;
}

void Worker::drop_unleased() {
  (loaded_ - lease_ - busy_ - todo_).for_each([this](uint32_t partition) {
    job_.drop(partition);
    loaded_.remove(Range::of(partition));
    ready_.remove(Range::of(partition));
  });
}

}  // namespace bsp::coord
