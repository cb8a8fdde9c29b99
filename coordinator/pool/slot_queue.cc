#include "coordinator/pool/slot_queue.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <vector>

namespace bsp::coord {
namespace {

// Users are remembered while away, or one who sent a job at a time would always be next.
constexpr size_t kUsersRemembered = 4096;

}  // namespace

bool SlotQueue::enqueue(Id id, Request request) {
  if (users_.size() >= kUsersRemembered) {
    std::erase_if(users_, [](const auto& each) {
      return each.second.queued.empty() && each.second.asked == 0;
    });
  }
  users_[request.user].queued.insert(id);
  const Entry& entry = entries_[id] = {id, std::move(request)};
  queue_.insert(rank_of(entry));
  schedule();
  return entry.state != State::kQueued;
}

bool SlotQueue::launch(Id id) {
  Entry& entry = entries_.at(id);
  if (entry.state != State::kAsked) return false;
  entry.state = State::kRunning;
  User& user = users_.at(entry.request.user);
  --user.asked;
  user.last_turn = entry.turn = ++turns_;
  schedule();
  return true;
}

void SlotQueue::request_preemption(Id id) {
  entries_.at(id).wants_preemption = able_to_preempt_.contains(id);
  schedule();
}

void SlotQueue::remove(std::span<const Id> ids) {
  for (const Id id : ids) {
    const Entry& entry = entries_.at(id);
    if (entry.state == State::kQueued) dequeue(entry);
    if (entry.state == State::kAsked) --users_.at(entry.request.user).asked;
    if (holders_.erase(id) > 0) free_ += entry.request.slots;
    entries_.erase(id);
  }
  schedule();
}

SlotQueue::Rank SlotQueue::rank_of(const Entry& entry) const {
  return {policy_ == Policy::kPriority ? -int64_t{entry.request.priority} : 0, entry.id};
}

bool SlotQueue::is_overtaken(const Entry& entry, uint32_t room) {
  return entry.request.slots > std::max(room, 1U) && !entry.request.is_firm &&
         !entry.wants_preemption;
}

SlotQueue::Entry* SlotQueue::next() {
  const auto counts = [this](Id id) { return !is_overtaken(entries_.at(id), free_); };
  if (policy_ != Policy::kRoundRobin) {
    const auto first = std::ranges::find_if(queue_, counts, &Rank::second);
    return first == queue_.end() ? nullptr : &entries_.at(first->second);
  }
  // Only a launch uses up a turn: the job may have found its slots elsewhere.
  std::optional<std::tuple<uint32_t, uint64_t, Id>> best;
  for (const auto& [name, user] : users_) {
    const auto first = std::ranges::find_if(user.queued, counts);
    if (first == user.queued.end()) continue;
    const std::tuple place(user.asked, user.last_turn, *first);
    best = std::min(best.value_or(place), place);
  }
  return best ? &entries_.at(std::get<2>(*best)) : nullptr;
}

void SlotQueue::dequeue(const Entry& entry) {
  queue_.erase(rank_of(entry));
  users_.at(entry.request.user).queued.erase(entry.id);
  able_to_preempt_.erase(entry.id);
}

void SlotQueue::schedule() {
  while (free_ > 0) {
    Entry* const first = next();
    if (first == nullptr || first->request.slots > free_) break;
    Entry& entry = *first;
    dequeue(entry);
    entry.state = State::kAsked;
    holders_.insert(entry.id);
    free_ -= entry.request.slots;
    ++users_.at(entry.request.user).asked;
    actions_.ask(entry.id);
  }
  if (policy_ == Policy::kPriority && !queue_.empty()) preempt();
}

// Gives each reservation, in order, the slots that are coming free, and then those of victims.
void SlotQueue::preempt() {
  uint32_t room = free_;
  std::vector<Entry*> victims;
  for (const Id id : holders_) {
    Entry& holder = entries_.at(id);
    if (holder.state == State::kRunning) victims.push_back(&holder);
    if (holder.state == State::kLeaving) room += holder.request.slots;
  }
  // The least urgent first, and of those the one that has loaded and computed least.
  std::ranges::sort(victims, [](const Entry* a, const Entry* b) {
    return std::pair(a->request.priority, b->turn) < std::pair(b->request.priority, a->turn);
  });

  std::set<Id> before = std::exchange(able_to_preempt_, {});
  auto spared = victims.begin();
  for (const auto& [urgency, id] : queue_) {
    const Entry& entry = entries_.at(id);
    const auto first = spared;
    const uint32_t room_before = room;
    while (room < entry.request.slots && spared != victims.end() &&
           (*spared)->request.priority < entry.request.priority) {
      room += (*spared++)->request.slots;
    }
    if (is_overtaken(entry, room)) {
      spared = first;
      room = room_before;
      continue;
    }
    if (room < entry.request.slots) break;
    room -= entry.request.slots;
    able_to_preempt_.insert(id);
    if (before.erase(id) == 0) actions_.can_preempt(id, true);
    if (!entry.wants_preemption) continue;
    uint32_t surplus = room;
    for (Entry* victim : std::span(first, spared)) {
      // A wide victim may have made this one needless.
      if (victim->request.slots <= surplus) {
        surplus -= victim->request.slots;
        continue;
      }
      victim->state = State::kLeaving;
      actions_.evict(victim->id, id);
    }
  }
  for (const Id id : before) {
    entries_.at(id).wants_preemption = false;
    actions_.can_preempt(id, false);
  }
}

}  // namespace bsp::coord
