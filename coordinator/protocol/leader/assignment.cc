#include "coordinator/protocol/leader/assignment.h"

#include <fmt/core.h>

#include <utility>

#include "coordinator/protocol/events_from_proto.h"

namespace bsp::coord {
namespace {

using proto::Message;

constexpr uint64_t kSpareSteps = 32;

}  // namespace

Assignment::Assignment(const LeaderContext& context, Routes& routes)
    : context_(context),
      routes_(routes),
      placement_(context.shape.partitions,
                 context.shape.is_stateful ? 1 : context.spec.settings().replicas()),
      computed_by_(context.shape.partitions) {}

void Assignment::add(WorkerId id, const proto::Join& join) {
  WorkerState& worker = workers_[id];
  worker.member = join.member();
  worker.lease.read_from(join.holdings().leased(), context_.shape.partitions);
  const auto loaded = PartitionSet::from_pairs(join.holdings().loaded(), context_.shape.partitions);
  placement_.add(id, join.threads(), worker.lease, loaded);
  if (join.holdings().leaving()) placement_.set_mode(id, Placement::Mode::kLeaving);
  set_reason(id, "joined");
  context_.actions.emit(
      event::Joined{process(id), join.epoch(), worker.lease.to_string(), loaded.count()});
}

void Assignment::remove(WorkerId id, std::string_view cause) {
  set_reason(id, cause);
  workers_.erase(id);
  placement_.remove(id);
}

bool Assignment::on_holdings(WorkerId id, const proto::Holdings& holdings) {
  placement_.set_loaded(id, PartitionSet::from_pairs(holdings.loaded(), context_.shape.partitions));
  if (holdings.load_us() > 0) load_time_ = Duration(holdings.load_us());
  if (!holdings.leaving() || is_leaving(id)) return false;
  placement_.set_mode(id, Placement::Mode::kLeaving);
  set_reason(id, "is leaving");
  return true;
}

void Assignment::bench(WorkerId id) {
  placement_.set_mode(id, Placement::Mode::kBenched);
  set_reason(id, "stays slow");
  context_.actions.emit(event::Benched{process(id), context_.round.step(),
                                       "steps have twice ended without its answers"});
}

void Assignment::unbench(WorkerId id) {
  placement_.set_mode(id, Placement::Mode::kWorking);
  set_reason(id, "gets another try");
  keep_spares_until_ = context_.step() + kSpareSteps;
}

void Assignment::add_spares(WorkerId id, const PartitionSet& partitions) {
  keep_spares_until_ = context_.step() + kSpareSteps;
  placement_.keep_spare(id, partitions);
  PartitionSet& lease = workers_.at(id).lease;
  lease.add(partitions);
  context_.actions.emit(event::Leased{process(id), context_.round.step(), lease.to_string(),
                                      "it backs up a late worker"});
}

void Assignment::refresh() {
  if (keep_spares_until_ && context_.step() >= *keep_spares_until_) {
    placement_.drop_spares();
    reason_ = "the copies for backups are no longer needed";
    keep_spares_until_.reset();
  }
  if (placement_.refresh()) send_leases();
}

void Assignment::pin() {
  refresh();
  for (auto& [id, worker] : workers_) worker.pinned = holder(id).owned;
  is_pinned_ = true;
}

void Assignment::unpin() {
  is_pinned_ = wants_move_ = false;
  for (auto& [id, worker] : workers_) worker.pinned.clear();
}

void Assignment::send_leases() {
  Message message;
  wants_move_ = false;
  for (auto& [id, worker] : workers_) {
    log_moves(id, worker);
    wants_move_ |= is_pinned_ && worker.pinned != holder(id).owned;
    const PartitionSet& lease = is_pinned_ ? worker.pinned : holder(id).lease;
    if (lease == worker.lease) continue;
    worker.lease = lease;
    lease.write_to(compose(message, context_.round, &Message::mutable_lease).mutable_pairs());
    routes_.send(id, message);
    context_.actions.emit(
        event::Leased{process(id), context_.round.step(), lease.to_string(), reason_});
  }
  compose(message, context_.round, &Message::mutable_release);
  for (const auto& [id, worker] : workers_) {
    if (is_leaving(id) && share(id).empty()) routes_.send(id, message);
  }
}

event::ProcessId Assignment::process(WorkerId id) const {
  return process_of(workers_.at(id).member);
}

void Assignment::set_reason(WorkerId id, std::string_view what) {
  reason_ = fmt::format("worker {} {}", workers_.at(id).member.pid(), what);
}

// A partition has moved once another worker than before has it loaded and computes it.
void Assignment::log_moves(WorkerId id, WorkerState& worker) {
  PartitionSet computes =
      context_.shape.is_stateful ? worker.pinned : holder(id).share & holder(id).loaded;
  std::map<std::pair<std::string, int32_t>, PartitionSet> sources;  // By host and pid.
  const auto member = std::make_shared<const proto::Member>(worker.member);
  (computes - worker.computes).for_each([&](uint32_t partition) {
    const auto before = std::exchange(computed_by_[partition], member);
    if (before && before->id() != member->id())
      sources[{before->host(), before->pid()}].add(Range::of(partition));
  });
  worker.computes = std::move(computes);
  for (const auto& [source, partitions] : sources) {
    context_.actions.emit(event::Moved{process(id),
                                       context_.round.step(),
                                       partitions.to_string(),
                                       {source.second, source.first},
                                       reason_});
  }
}

void Assignment::describe(proto::JobStatus& status) const {
  for (const auto& [id, worker] : workers_) {
    proto::JobStatus::Worker& row = *status.add_workers();
    row.set_session(id.value());
    *row.mutable_member() = worker.member;
    row.set_threads(holder(id).threads);
    row.set_leased(worker.lease.count());
    row.set_loaded(holder(id).loaded.count());
    row.set_is_benched(holder(id).mode == Placement::Mode::kBenched);
  }
}

}  // namespace bsp::coord
