#include "coordinator/protocol/worker/task_runner.h"

#include <algorithm>

namespace bsp::coord {
namespace {

using proto::Counters;

// A hand-off between threads costs about as much as a small step. So work this short stays on the
// loop, and a thread is given about kTaskLength at a time: longer if no other could share the work.
constexpr Duration kShortWork = 100us;
constexpr Duration kShortWorkOnOneThread = 5ms;
constexpr Duration kTaskLength = 1ms;
constexpr Duration kTaskLengthOnOneThread = 20ms;
// Work on the loop is answered before a broadcast in a shared buffer is given back, so both ends
// would need a second buffer.
constexpr size_t kLargeBroadcastBytes = size_t{8} << 20;

bool is_wanted(const TaskRunner::Task& task) { return task.answers && !task.cancelled; }

}  // namespace

TaskRunner::TaskRunner(const WorkerContext& context, LocalPartitions& partitions,
                       ResultBuffer& results, ActivityTimer& activity_timer, uint32_t threads,
                       Listener& listener)
    : context_(context),
      partitions_(partitions),
      results_(results),
      activity_timer_(activity_timer),
      threads_(threads),
      listener_(listener) {}

void TaskRunner::open(size_t broadcast_bytes, bool is_timed) {
  broadcast_bytes_ = broadcast_bytes;
  is_round_timed_ = is_timed;
}

void TaskRunner::add(const proto::Request& request) {
  scratch_.read_from(request.partitions(), context_.shape.partitions);
  partitions_.extend_lease(scratch_);
  // Some may be asked for again, after a withdrawal that came too late to stop anything.
  scratch_.remove(results_.held());
  for (const Task& task : running_) {
    if (!is_wanted(task)) continue;
    scratch_.remove(task.node);
    scratch_.remove(task.output.partitions);
  }
  todo_.add(scratch_);
}

void TaskRunner::withdraw(const proto::Partitions& partitions) {
  scratch_.read_from(partitions.pairs(), context_.shape.partitions);
  for (Task& task : running_) {
    // The answers that a cancelled task was adding to are lost with it.
    if (scratch_.contains(task.node) && !task.cancelled.exchange(true))
      todo_.add(task.output.partitions);
  }
  todo_.remove(scratch_);
}

void TaskRunner::cancel_all() {
  for (Task& task : running_) task.cancelled = true;
  todo_.clear();
}

std::optional<Range> TaskRunner::next_to_answer() {
  if (answering_ >= threads_ || todo_.empty() || partitions_.has_offered_layout())
    return std::nullopt;
  if (!context_.combines() && context_.actions.congested()) return std::nullopt;
  scratch_ = todo_;
  partitions_.choose_among(scratch_);
  if (scratch_.empty()) return std::nullopt;

  Range run = scratch_.runs().front();
  uint64_t most = 1;
  if (context_.combines() && !context_.answers_singly && answer_time_ &&
      is_worth_a_thread(Range::of(run.begin)) && partitions_.is_ready(run)) {
    const Duration length = threads_ == 1 ? kTaskLengthOnOneThread : kTaskLength;
    most = std::min<uint64_t>(length / std::max(*answer_time_, 1us), todo_.count() / threads_);
  }
  run.end = run.begin + std::clamp<uint64_t>(most, 1, run.size());
  return first_tree_node(run, context_.shape.partitions);
}

void TaskRunner::start_loading() {
  while (running_.size() < threads_) {
    const auto partition = partitions_.next_to_load();
    if (!partition) return;
    start(Range::of(*partition), /*answers=*/false);
  }
}

void TaskRunner::set_transferring(bool is_transferring) {
  const auto activity = is_transferring ? Counters::TRANSFER : Counters::WAIT;
  if (activity != transfer_.activity)
    activity_timer_.set(transfer_, activity, context_.actions.now());
}

bool TaskRunner::has_answered_all() const {
  return todo_.empty() && std::ranges::none_of(running_, is_wanted);
}

uint64_t TaskRunner::oldest_call() const {
  uint64_t oldest = 0;
  for (const Task& task : running_) {
    const uint64_t call = task.call.load(std::memory_order_relaxed);
    if (call != 0 && (oldest == 0 || call < oldest)) oldest = call;
  }
  return oldest;
}

bool TaskRunner::is_worth_a_thread(Range node) const {
  if (!answer_time_ || !partitions_.is_ready(node) || context_.round.phase() != proto::COMPUTE ||
      context_.answers_singly || broadcast_bytes_ >= kLargeBroadcastBytes)
    return true;
  return *answer_time_ * todo_.count() > (threads_ == 1 ? kShortWorkOnOneThread : kShortWork);
}

void TaskRunner::start(Range node, bool answers) {
  const bool on_a_thread = !answers || is_worth_a_thread(node);
  if (reusable_.empty()) reusable_.emplace_back();
  const auto task = reusable_.begin();
  running_.splice(running_.end(), reusable_, task);
  task->node = node;
  task->answers = answers;
  task->loads = !partitions_.is_ready(node);
  task->accumulates = answers && context_.app.accumulates();
  task->is_timed = is_round_timed_;
  task->is_exclusive = !on_a_thread && running_.size() == 1 && transfer_.activity == Counters::WAIT;
  task->activity = context_.round.phase() == proto::SURVEY ? Counters::LOAD : Counters::COMPUTE;
  task->cancelled.store(false, std::memory_order_relaxed);
  task->output.partitions.clear();
  task->error.reset();
  task->timings.clear();
  if (task->accumulates && !context_.answers_singly) results_.take_accumulator(task->output);
  partitions_.acquire(node);
  if (answers) {
    ++answering_;
    todo_.remove(node);
  }
  if (on_a_thread) {
    context_.actions.run([this, task] { perform(*task); },
                         [this, task] {
                           finish(task);
                           listener_.advance();
                         });
  } else {
    perform(*task);
    finish(task);
  }
}

// On any thread: it touches only the task, the job and the activity timer.
void TaskRunner::perform(Task& task) {
  task.track.partition.store(task.node.begin, std::memory_order_relaxed);
  Time began = context_.actions.now();
  try {
    if (task.loads) {
      activity_timer_.set(task.track, Counters::LOAD, began);
      task.call.store(++calls_, std::memory_order_relaxed);
      context_.app.prepare(task.node.begin);
      task.load_time = context_.actions.now() - began;
      began += task.load_time;
    }
    if (task.answers) {
      task.is_exclusive ? activity_timer_.begin_exclusive(task.track, began)
                        : activity_timer_.set(task.track, task.activity, began);
      task.output.answer = fold(task, task.node, std::move(task.output.answer));
    }
  } catch (const Error& error) {
    task.error = error;
  }
  task.ended = context_.actions.now();
  task.answer_time = (task.ended - began) / task.node.size();
  task.is_exclusive ? activity_timer_.end_exclusive(task.ended)
                    : activity_timer_.set(task.track, Counters::WAIT, task.ended);
  task.call.store(0, std::memory_order_relaxed);
}

// Null once the task is cancelled.
AnswerPtr TaskRunner::fold(Task& task, Range node, AnswerPtr so_far) {
  if (task.cancelled) return nullptr;
  task.call.store(++calls_, std::memory_order_relaxed);
  if (node.size() == 1) return answer(task, node.begin, std::move(so_far));
  AnswerPtr left = fold(task, {node.begin, tree_middle(node)}, std::move(so_far));
  if (task.accumulates) return fold(task, {tree_middle(node), node.end}, std::move(left));
  AnswerPtr right = fold(task, {tree_middle(node), node.end}, nullptr);
  if (task.cancelled) return nullptr;
  context_.app.combine(*left, std::move(right));
  return left;
}

AnswerPtr TaskRunner::answer(Task& task, uint32_t partition, AnswerPtr so_far) {
  task.track.partition.store(partition, std::memory_order_relaxed);
  const Time began = task.is_timed ? context_.actions.now() : Time();
  AnswerPtr result = context_.app.answer(partition, task.cancelled, std::move(so_far));
  if (task.is_timed) task.timings.emplace_back(partition, context_.actions.now() - began);
  return result;
}

void TaskRunner::finish(Tasks::iterator task) {
  reusable_.splice(reusable_.begin(), running_, task);
  if (task->answers) --answering_;
  partitions_.release(task->node, task->loads);
  if (task->error) {
    partitions_.on_failed(task->node);
  } else if (task->loads) {
    partitions_.on_loaded(task->node, task->load_time);
  }
  if (!is_wanted(*task) || task->error) task->output.answer = nullptr;
  if (!is_wanted(*task)) return;
  if (!task->error) answer_time_ = task->answer_time;
  task->output.partitions.add(task->node);
  listener_.on_answered(*task);
}

}  // namespace bsp::coord
