#pragma once

#include <atomic>
#include <list>
#include <optional>
#include <string>
#include <tuple>

#include "coordinator/protocol/job.h"
#include "coordinator/protocol/stateful/message_exchange.h"
#include "coordinator/protocol/transfer/fan_in.h"
#include "coordinator/protocol/transfer/result_buffer.h"
#include "coordinator/protocol/transfer/worker_bulk_transfer.h"
#include "coordinator/protocol/worker/activity_timer.h"
#include "io/base/error.h"
#include "io/base/loop.h"

namespace bsp::coord {

// A worker's side of the protocol: it holds the partitions of its lease, and answers for those
// that it is asked. Events go in and actions come out; it has no I/O or threads of its own.
class Worker {
 public:
  Worker(WorkerJob& job, WorkerActions& actions, ActivityTimer& activity_timer, uint32_t threads,
         const proto::Spec& spec);

  // Starts on partitions that it expects to be given.
  void claim(const PartitionSet& partitions);
  void on_layout(io::Payload layout);
  void on_connected(const proto::Join& join);
  void on_disconnected();
  // From the leader, or from another worker.
  void on_message(const proto::Message& message, std::string_view payload);
  void on_drained() { pump(); }
  void on_wake();
  // Asks for its work to be handed over.
  void on_leave();

  // Numbers the call of the app's code that has been running longest; 0 if none is.
  uint64_t oldest_call() const;

 private:
  // One thread's piece of work: the answer for a node, or the loading of one partition.
  struct Task {
    Range node;
    bool answers = false;
    bool loads = false;
    std::atomic<bool> cancelled = false;
    std::atomic<uint64_t> call = 0;
    bool accumulates = false;
    ResultBuffer::Pool pool;  // The answer, and the other partitions whose answers it started from.
    ActivityTimer::Track track;  // With the partition that it has got to.
    ActivityTimer::Activity answering = proto::Counters::COMPUTE;
    bool is_alone = false;  // On the loop, with nothing else under way.
    bool is_timed = false;
    std::vector<std::pair<uint32_t, Duration>> timings;  // Of its partitions, if it is timed.
    std::optional<Error> error;
    Duration load_time{};
    Duration answer_time{};  // For each partition.
    Time ended{};
  };
  using Tasks = std::list<Task>;

  void dispatch(const proto::Message& message, std::string_view payload);
  void on_forward(const proto::Message& message, std::string_view broadcast);
  bool is_news(const proto::Message& open) const;
  void on_old_news(const proto::Message& open);
  void on_open(const proto::Message& message, std::string_view broadcast);
  void on_ask(const proto::Message& message);
  void on_withdraw(const proto::Message& message);
  void abandon_round();

  void on_directory(const proto::Message& message, std::string_view directory);
  bool take_mail();
  // What stateful partitions leave beside their answers.
  void pass_on(Range node);
  void write_copies();
  bool is_pinned() const { return exchange_ && round_.phase() != proto::SURVEY; }

  void pump();
  void adopt_what_waits();
  std::optional<Range> next_to_answer();
  std::optional<uint32_t> next_to_load() const;
  bool is_worth_a_thread(Range node) const;
  void start(Range node, bool answers);
  void perform(Task& task);
  AnswerPtr fold(Task& task, Range node, AnswerPtr so_far);
  AnswerPtr answer(Task& task, uint32_t partition, AnswerPtr so_far);
  void finish(Tasks::iterator task);
  void drop_unleased();

  void send_answers(bool are_all);
  void give_up_answers(const Error& error);
  void send_holdings();
  void send_failure(const PartitionSet& abandoned, uint32_t culprit, const Error& error);
  proto::Message& compose(proto::Message::Kind kind);
  bool is_usage_due();
  void note_transfer(bool is_under_way);
  bool can_answer() const;
  bool combines() const { return shape_.combines_in(round_.phase()); }

  WorkerJob& job_;
  WorkerActions& actions_;
  ActivityTimer& activity_timer_;
  const JobShape shape_;
  const uint32_t threads_;
  // With --min-ratio, a slow partition must not hold back the answers of the others.
  const bool answers_singly_;
  bool connected_ = false;
  std::pair<int32_t, uint64_t> session_;  // With its epoch.
  // Generation, step and attempt.
  std::optional<std::tuple<uint32_t, uint64_t, uint32_t>> newest_opened_;
  bool leaving_ = false;

  PartitionSet claimed_;
  PartitionSet lease_;
  PartitionSet loaded_;      // Parsed, at least.
  PartitionSet ready_;       // Loaded as far as it can be now.
  PartitionSet unloadable_;  // Failed in the background; tried again only when asked for.
  PartitionSet busy_;
  bool has_layout_;
  io::Payload waiting_layout_;
  bool holdings_changed_ = false;

  proto::Round round_;
  bool job_is_open_ = false;
  size_t broadcast_bytes_ = 0;
  io::Payload waiting_broadcast_;
  enum class StateCopy { kAbsent, kRequested, kHere } state_ = StateCopy::kAbsent;
  bool careful_ = false;  // If we die now, nothing else that we did must be the cause.
  PartitionSet todo_;
  PartitionSet incoming_;
  ResultBuffer outbox_;
  WorkerBulkTransfer bulk_transfer_;
  FanIn fan_in_{actions_};
  std::optional<MessageExchange> exchange_;
  PartitionSet copied_;

  Tasks running_;
  Tasks idle_;
  uint32_t answering_ = 0;               // Running tasks that read the broadcast.
  std::optional<Duration> answer_time_;  // Of the latest partition.
  Duration load_time_{};
  ActivityTimer::Track transfer_;
  bool has_bulky_results_ = false;
  bool times_round_ = false;
  bool timing_is_due_ = true;
  proto::Counters timings_;  // Not yet reported.
  std::atomic<uint64_t> calls_ = 0;
  std::optional<Time> usage_sent_at_;
  uint32_t messages_since_usage_ = 0;
  std::optional<Time> task_ended_at_;  // Saves the next message a reading of the clock.
  proto::Message out_;
};

}  // namespace bsp::coord
