#pragma once

#include <atomic>
#include <list>
#include <optional>
#include <vector>

#include "coordinator/protocol/worker/activity_timer.h"
#include "coordinator/protocol/worker/local_partitions.h"
#include "coordinator/protocol/worker/result_buffer.h"
#include "io/base/error.h"

namespace bsp::coord {

// Cuts a worker's work into tasks, and runs each on a thread or, if it is short, on the loop.
class TaskRunner {
 public:
  // The answer for a node of the combine tree, or the loading of one partition, or both.
  struct Task {
    Range node;
    bool answers = false;
    bool loads = false;
    bool accumulates = false;
    bool is_timed = false;
    bool is_exclusive = false;  // On the loop, with nothing else under way.
    ActivityTimer::Activity activity = proto::Counters::COMPUTE;  // While it answers.
    std::atomic<bool> cancelled = false;
    std::atomic<uint64_t> call = 0;  // Numbers the call of the job that it is in.
    ActivityTimer::Track track;      // With the partition that it has got to.

    ResultBuffer::Accumulator output;  // It may start from the answers of other partitions.
    std::optional<Error> error;
    std::vector<std::pair<uint32_t, Duration>> timings;
    Duration load_time{};
    Duration answer_time{};  // For each partition.
    Time ended{};
  };

  // Both are called on the loop.
  class Listener {
   public:
    // An answer that is still wanted is there, or its error.
    virtual void on_answered(Task& task) = 0;
    // A thread has become free.
    virtual void advance() = 0;

   protected:
    ~Listener() = default;
  };

  TaskRunner(const WorkerContext& context, LocalPartitions& partitions, ResultBuffer& results,
             ActivityTimer& activity_timer, uint32_t threads, Listener& listener);

  void open(size_t broadcast_bytes, bool is_timed);
  void forget_answer_time() { answer_time_.reset(); }
  void add(const proto::Request& request);
  void withdraw(const proto::Partitions& partitions);
  void cancel_all();
  // Asked for, and not yet started.
  const PartitionSet& todo() const { return todo_; }

  std::optional<Range> next_to_answer();
  void start_answering(Range node) { start(node, /*answers=*/true); }
  // On the threads that are left.
  void start_loading();
  // For the activity timer.
  void set_transferring(bool is_transferring);

  uint32_t threads() const { return threads_; }
  bool is_idle() const { return running_.empty(); }
  // Cancelled tasks count here, since they still read their broadcast.
  bool is_answering() const { return answering_ > 0; }
  bool has_answered_all() const;
  uint64_t oldest_call() const;

 private:
  using Tasks = std::list<Task>;

  bool is_worth_a_thread(Range node) const;
  void start(Range node, bool answers);
  void perform(Task& task);
  AnswerPtr fold(Task& task, Range node, AnswerPtr so_far);
  AnswerPtr answer(Task& task, uint32_t partition, AnswerPtr so_far);
  void finish(Tasks::iterator task);

  const WorkerContext& context_;
  LocalPartitions& partitions_;
  ResultBuffer& results_;
  ActivityTimer& activity_timer_;
  const uint32_t threads_;
  Listener& listener_;

  PartitionSet todo_;
  PartitionSet scratch_;  // Kept for its memory.
  size_t broadcast_bytes_ = 0;
  bool is_round_timed_ = false;
  std::optional<Duration> answer_time_;  // Of the latest partition.
  Tasks running_;
  Tasks reusable_;
  uint32_t answering_ = 0;
  std::atomic<uint64_t> calls_ = 0;
  ActivityTimer::Track transfer_;
};

}  // namespace bsp::coord
