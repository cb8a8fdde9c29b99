#pragma once

#include <memory>

#include "coordinator/protocol/transfer/chain_route.h"
#include "coordinator/protocol/transfer/slice_route.h"
#include "coordinator/protocol/transfer/tree_route.h"
#include "coordinator/protocol/worker/partition_hooks.h"
#include "coordinator/protocol/worker/task_runner.h"
#include "coordinator/protocol/worker/worker_session.h"

namespace bsp::coord {

// A worker's side of the protocol: it holds the partitions of its lease, and answers for those
// that it is asked. Events go in and actions come out; it has no I/O or threads of its own.
//
// It takes the leader's messages and keeps the open round. The TaskRunner loads and computes the
// LocalPartitions, and their answers wait in the ResultBuffer until the WorkerSession sends them.
class Worker final : TaskRunner::Listener {
 public:
  Worker(WorkerApp& app, WorkerActions& actions, ActivityTimer& activity_timer, uint32_t threads,
         const proto::Spec& spec);

  // Starts on partitions that it expects to be given.
  void claim(const PartitionSet& partitions);
  void on_layout(io::Payload layout);
  void on_connected(const proto::Join& join);
  void on_disconnected();
  // From the leader, or from another worker.
  void on_message(const proto::Message& message, std::string_view payload);
  void on_drained() { advance(); }
  void on_wake();
  // Asks for its work to be handed over.
  void on_leave();

  // Numbers the call of the app's code that has been running longest; 0 if none is. Until there is
  // a layout, only our own reader runs.
  uint64_t oldest_call() const { return partitions_.has_layout() ? tasks_.oldest_call() : 0; }

 private:
  enum class StateCopy { kAbsent, kRequested, kHere };

  // True if there may now be something more to do.
  bool dispatch(const proto::Message& message, std::string_view payload);
  bool on_open(const proto::Message& message, std::string_view broadcast);
  void on_request(const proto::Request& request);
  void abandon_round();
  bool try_to_open_app(std::string_view broadcast);
  bool awaits_state(Range node);
  bool is_transferring() const { return chain_.is_waiting() || slices_.is_reducing(); }

  void advance() override;
  void start_answering();
  void on_answered(TaskRunner::Task& task) override;
  void send_results(bool are_all);
  void discard_results(const Error& error);
  void send_failure(const PartitionSet& abandoned, uint32_t culprit, const Error& error);

  WorkerContext context_;
  WorkerSession session_;
  LocalPartitions partitions_{context_};
  ResultBuffer results_{context_.app};
  TaskRunner tasks_;
  const std::unique_ptr<PartitionHooks> hooks_;
  TreeMember tree_{context_.actions};
  ChainMember chain_{context_};
  SliceMember slices_;

  // The open round.
  io::Payload waiting_broadcast_;  // Until the job can take it.
  bool is_job_open_ = false;
  StateCopy state_ = StateCopy::kAbsent;
  bool is_isolated_ = false;  // If we die now, nothing else that we did must be the cause.
  bool has_bulky_results_ = false;
};

}  // namespace bsp::coord
