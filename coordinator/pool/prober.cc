#include "coordinator/pool/prober.h"

#include <algorithm>
#include <vector>

namespace bsp::coord {
namespace {

constexpr size_t kProbesPerWorker = 2;
constexpr size_t kSecondTriesPerWorker = 6;
// Each alarm doubles the probes, up to this many, and the time to the next alarm.
constexpr size_t kMostProbes = 256;
constexpr uint32_t kMostAlarms = 7;
constexpr Duration kFirstAlarm = 50ms;
// A free slot is better than another job's, so more agents are asked first.
constexpr uint32_t kAlarmsBeforePreempting = 2;

}  // namespace

void Prober::set_agents(const std::map<Agent, uint32_t>& places) {
  std::erase_if(agents_, [](const auto& each) { return each.second.ours == 0; });
  for (auto& [agent, room] : agents_) room.places = 0;
  for (const auto& [agent, count] : places) agents_[agent].places = count;
  schedule();
}

void Prober::set_lacking(uint32_t workers) {
  if (lacking_ == 0 && workers > 0) actions_.set_alarm(kFirstAlarm);
  if (workers > lacking_) second_tries_ += kSecondTriesPerWorker * (workers - lacking_);
  lacking_ = workers;
  schedule();
}

bool Prober::on_asked(Id id) {
  // If it is not there, its cancellation is on the way.
  const auto reservation = waiting_.extract(id);
  if (!reservation) return false;
  bound_[id] = reservation.mapped().agent;
  --lacking_;
  schedule();
  return true;
}

void Prober::on_queued(Id id) {
  const auto found = waiting_.find(id);
  if (found == waiting_.end()) return;
  found->second.is_queued = true;
  const size_t unanswered =
      std::ranges::count_if(waiting_, [](const auto& each) { return !each.second.is_queued; });
  if (unanswered >= lacking_) return;
  const size_t tries = std::min(second_tries_, kProbesPerWorker * (lacking_ - unanswered));
  second_tries_ -= tries;
  probe(waiting_.size() + tries);
}

void Prober::on_can_preempt(Id id, bool can) {
  const auto found = waiting_.find(id);
  if (found == waiting_.end()) return;
  found->second.can_preempt = can;
  found->second.wants_preemption = false;
  schedule();
}

void Prober::on_gone(Id id) {
  if (const auto reservation = waiting_.extract(id)) --agents_.at(reservation.mapped().agent).ours;
  if (const auto worker = bound_.extract(id)) --agents_.at(worker.mapped()).ours;
  schedule();
}

void Prober::on_alarm() {
  if (lacking_ == 0 || alarms_ == kMostAlarms) return;
  if (++alarms_ < kMostAlarms) actions_.set_alarm(kFirstAlarm * (1 << alarms_));
  schedule();
}

void Prober::schedule() {
  if (lacking_ == 0) {
    for (const auto& [id, reservation] : waiting_) {
      --agents_.at(reservation.agent).ours;
      actions_.cancel(reservation.agent, id);
    }
    waiting_.clear();
    second_tries_ = alarms_ = 0;
    return;
  }
  const size_t usual = kProbesPerWorker * lacking_;
  probe(std::max(usual, std::min(usual << alarms_, kMostProbes)));
  if (alarms_ >= kAlarmsBeforePreempting) request_preemption();
}

// At random among the agents that have least of this job, so that one's death costs it little.
void Prober::probe(size_t wanted) {
  if (waiting_.size() >= wanted) return;
  size_t firm =
      std::ranges::count_if(waiting_, [](const auto& each) { return each.second.is_firm; });
  while (waiting_.size() < wanted) {
    std::vector<Agent> least;
    uint32_t level = UINT32_MAX;
    for (const auto& [agent, room] : agents_) {
      if (room.ours >= room.places || room.ours > level) continue;
      if (room.ours < level) least.clear();
      level = room.ours;
      least.push_back(agent);
    }
    if (least.empty()) return;
    std::ranges::shuffle(least, random_);
    least.resize(std::min(least.size(), wanted - waiting_.size()));
    for (const Agent agent : least) {
      ++agents_.at(agent).ours;
      const bool is_firm = firm++ < kProbesPerWorker * lacking_;
      waiting_.emplace(++last_id_, Reservation{agent, is_firm});
      actions_.reserve(agent, last_id_, is_firm);
    }
  }
}

// For no more slots than the job lacks.
void Prober::request_preemption() {
  auto requested = std::ranges::count_if(
      waiting_, [](const auto& each) { return each.second.wants_preemption; });
  for (auto& [id, reservation] : waiting_) {
    if (requested >= lacking_) return;
    if (!reservation.can_preempt || reservation.wants_preemption) continue;
    reservation.wants_preemption = true;
    ++requested;
    actions_.request_preemption(reservation.agent, id);
  }
}

}  // namespace bsp::coord
