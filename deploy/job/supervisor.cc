#include "deploy/job/supervisor.h"

#include <sys/wait.h>

#include <algorithm>

#include "deploy/process/child.h"

namespace bsp::deploy {
namespace {

using coord::Task;

// More than the leader needs to pin repeated deaths on one partition, which is the better message.
constexpr uint32_t kMostLosses = 8;
// A process that gives up by itself has waited for long already, so it is replaced only once.
constexpr uint32_t kLossesForGivingUp = kMostLosses / 2;
constexpr uint32_t kPromptRestarts = 3;
constexpr Duration kRestartDelay = 100ms;
constexpr Duration kLastCommitLimit = 20s;
constexpr size_t kLossesKept = 1024;

// The job goes on without a frozen process, so there is time for it to recover.
Duration longest_freeze(Duration peer_timeout) {
  return std::max<Duration>(10 * peer_timeout, 30s);
}

// The cause that a process has given itself says more than its exit status.
void add_cause(event::Lost& lost, const std::optional<event::Exiting>& exiting,
               std::optional<int> wait_status) {
  if (exiting) {
    lost.cause = exiting->cause.empty() ? "was asked to leave" : "ended: " + exiting->cause;
    lost.status = static_cast<int>(exiting->status);
    lost.kind = exiting->kind;
  } else if (wait_status) {
    lost.cause = describe_exit(*wait_status);
    if (WIFSIGNALED(*wait_status)) lost.signal = WTERMSIG(*wait_status);
    if (WIFEXITED(*wait_status)) lost.status = WEXITSTATUS(*wait_status);
  } else {
    lost.cause = "died";
  }
}

}  // namespace

const char* name_of(Role role) {
  if (role == Role::kZooKeeper) return "zookeeper";
  return role == Role::kMaster ? "master" : "worker";
}

Supervisor::Supervisor(io::Loop& loop, ProcessControl& control, Duration peer_timeout, Hooks hooks)
    : loop_(loop), control_(control), peer_timeout_(peer_timeout), hooks_(std::move(hooks)) {}

void Supervisor::resize(Role role, uint32_t count) {
  if (outcome_) return;
  std::vector<InstanceId> ids;
  for (const auto& [id, instance] : instances_) {
    if (instance.role == role && !instance.is_leaving) ids.push_back(id);
  }
  // Those that have not started yet are the first to go.
  std::ranges::stable_partition(ids,
                                [this](InstanceId id) { return !instances_.at(id).is_starting; });
  for (size_t index = count; index < ids.size(); ++index) retire(ids[index]);
  for (uint32_t index = ids.size(); index < count; ++index)
    add(role, index, /*is_replacement=*/false);
}

void Supervisor::add(Role role, uint32_t index, bool is_replacement) {
  instances_.emplace(++last_id_, Instance{role, index});
  start(last_id_, is_replacement);
}

void Supervisor::start(InstanceId id, bool is_replacement) {
  if (outcome_) return;
  Instance& instance = instances_.at(id);
  instance.is_starting = true;
  try {
    control_.start(id, instance.role, instance.index, is_replacement);
  } catch (const Error& error) {
    instance.is_starting = false;
    give_up(instance.role, Outcome::of(error));
  }
}

void Supervisor::retire(InstanceId id) {
  Instance& instance = instances_.at(id);
  instance.is_leaving = true;
  if (instance.is_starting || instance.process) control_.stop(id);
  if (!instance.process) instances_.erase(id);
}

InstanceId Supervisor::adopt(Role role, pid_t pid, const std::string& host) {
  auto vacant = std::ranges::find_if(instances_, [role](const auto& each) {
    return each.second.role == role && !each.second.process;
  });
  if (vacant == instances_.end())
    vacant = instances_.emplace(++last_id_, Instance{.role = role, .is_adopted = true}).first;
  vacant->second.process = Process{pid, host};
  return vacant->first;
}

void Supervisor::on_started(InstanceId id, pid_t pid, const std::string& host) {
  Instance& instance = instances_.at(id);
  instance.is_starting = false;
  instance.process = Process{pid, host};
  if (instance.role != Role::kZooKeeper) kill_if_silent_for(id, longest_freeze(peer_timeout_));
  hooks_.log(event::Started{name_of(instance.role), {pid, host}});
}

void Supervisor::on_heartbeat(InstanceId id) {
  Process& process = instances_.at(id).process.value();
  process.is_silent = false;
  process.watchdog = std::make_unique<io::Watchdog>(
      loop_, peer_timeout_ + runtime::kLauncherHeartbeatInterval, [this, id] { on_silence(id); });
}

void Supervisor::on_silence(InstanceId id) {
  Instance& silent = instances_.at(id);
  silent.process->is_silent = true;
  const bool is_last = std::ranges::none_of(instances_, [&silent](const auto& each) {
    const Instance& other = each.second;
    return other.role == silent.role && !other.is_leaving && !other.is_starting &&
           !(other.process && other.process->is_silent);
  });
  kill_if_silent_for(id, is_last ? 1ms : longest_freeze(peer_timeout_));
}

void Supervisor::kill_if_silent_for(InstanceId id, Duration limit) {
  instances_.at(id).process->watchdog = std::make_unique<io::Watchdog>(loop_, limit, [this, id] {
    instances_.at(id).process->exiting = event::Exiting{"was frozen"};
    control_.kill(id);
  });
}

void Supervisor::on_event(InstanceId id, const coord::Event& event) {
  Process& process = instances_.at(id).process.value();
  if (event.is<event::Leader>()) leader_ = id;
  if (event.is<event::Saving>()) last_saving_ = loop_.now();
  if (event.is<event::Over>()) process.has_seen_the_end = true;
  if (const auto* exiting = event.as<event::Exiting>()) process.exiting = *exiting;
}

bool Supervisor::note_progress(const coord::Event& event) {
  const auto* commit = event.as<event::Committed>();
  const auto* sample = event.as_sample();
  if (commit == nullptr && sample == nullptr) return false;
  // After a rollback, new commits lie behind the furthest step.
  Progress& furthest = commit != nullptr ? committed_ : answered_;
  const Progress reached =
      commit != nullptr ? Progress(commit->step, 0) : Progress(sample->step, sample->answered);
  if (reached <= furthest) return false;
  furthest = reached;
  for (auto& [id, instance] : instances_) instance.losses = 0;
  leaders_lost_ = 0;
  first_losses_.clear();
  return true;
}

void Supervisor::on_evicted(InstanceId id) {
  Instance& instance = instances_.at(id);
  if (!std::exchange(instance.is_leaving, true))
    add(instance.role, instance.index, /*is_replacement=*/true);
}

void Supervisor::on_unreachable(InstanceId id, const std::string& cause) {
  instances_.at(id).process.value().exiting = event::Exiting{cause};
  on_exit(id, std::nullopt);
}

void Supervisor::on_exit(InstanceId id, std::optional<int> wait_status) {
  Instance& instance = instances_.at(id);
  Process process = std::exchange(instance.process, std::nullopt).value();
  process.watchdog.reset();
  const bool was_leader = leader_ == id;
  if (was_leader) leader_ = 0;
  if (instance.is_leaving) {
    instances_.erase(id);
  } else if (!outcome_ && !process.has_seen_the_end) {
    on_loss(id, process, wait_status, was_leader);
  }
  wake_waiters();
}

void Supervisor::on_loss(InstanceId id, const Process& process, std::optional<int> wait_status,
                         bool was_leader) {
  const Role role = instances_.at(id).role;
  const bool was_asked = process.exiting && process.exiting->cause.empty();
  // The cluster has removed it because the job was scaled down.
  if (was_asked && role == Role::kWorker && expected_workers_ &&
      pids(role).size() >= *expected_workers_)
    return;
  event::Lost lost{name_of(role), {process.pid, process.host}};
  add_cause(lost, process.exiting, wait_status);
  if (losses_.size() == kLossesKept) losses_.clear();
  losses_[process.pid] = lost;
  hooks_.log(lost);
  if (was_asked) return replace(id, {});

  const Status status = process.exiting ? process.exiting->status : Status::kFailed;
  const bool has_given_up = status == Status::kUnavailable;
  if (has_given_up || status == Status::kBadInput) {
    const Outcome own{status, process.exiting->cause};
    const bool is_remote = !process.host.empty();
    if (is_remote && control_.avoid_machine(own)) return replace(id, {});
    if (!has_given_up) return end(is_remote ? Outcome::of(coord::Failure::of(status, lost)) : own);
  }

  const event::Lost& first = first_losses_.emplace(role, lost).first->second;
  const uint32_t weight = has_given_up ? kLossesForGivingUp : 1;
  const uint32_t losses = instances_.at(id).losses += weight;
  // Masters take turns at the same work, so their losses as leaders add up.
  if (was_leader) leaders_lost_ += weight;
  if (std::max(losses, leaders_lost_) < kMostLosses)
    return replace(id, kRestartDelay * (losses - std::min(losses, kPromptRestarts)));
  // Running the job again can help if something around it is missing, but not if it crashes.
  const bool may_pass = has_given_up || role == Role::kZooKeeper;
  give_up(role, Outcome::of(coord::Failure::of_crash_loop(
                    may_pass ? Status::kUnavailable : Status::kFailed, first)));
}

void Supervisor::replace(InstanceId id, Duration delay) {
  Instance& instance = instances_.at(id);
  if (instance.is_adopted) return;
  if (delay == Duration()) return start(id, /*is_replacement=*/true);
  instance.restart = loop_.timer([this, id] { start(id, /*is_replacement=*/true); });
  instance.restart->start(delay);
}

void Supervisor::give_up(Role role, Outcome outcome) {
  if (role == Role::kZooKeeper) outcome.message += "; " + hooks_.zookeeper_advice();
  end(std::move(outcome));
}

void Supervisor::stop_after(Duration deadline) {
  deadline_ = loop_.timer([this] { stop({Status::kUnavailable, "stopped at the --deadline"}); });
  deadline_->start(deadline);
}

void Supervisor::stop(Outcome outcome) {
  const bool is_first = !outcome_;
  hooks_.log(event::Command{"stop", outcome.message});
  end(std::move(outcome));
  awaits_commit_ = is_first && hooks_.can_commit();
}

void Supervisor::end(Outcome outcome) {
  if (!outcome_) outcome_ = std::move(outcome);
  awaits_commit_ = false;
  deadline_.reset();
  wake_waiters();
}

Task<Outcome> Supervisor::await_end() {
  while (!outcome_) co_await await_change(std::nullopt);
  std::vector<InstanceId> starting;
  for (const auto& [id, instance] : instances_) {
    if (instance.is_starting) starting.push_back(id);
  }
  for (const InstanceId id : starting) retire(id);
  if (awaits_commit_) stop_masters();
  for (const Time began = loop_.now(); awaits_commit_;) {
    const Duration left = time_left_to_exit(Role::kMaster, began, kLastCommitLimit);
    if (left <= Duration()) break;
    co_await await_change(left);
  }
  co_return *outcome_;
}

// The standbys first, so that none takes over.
void Supervisor::stop_masters() {
  for (const auto& [id, instance] : instances_) {
    if (instance.role == Role::kMaster && instance.process && id != leader_) control_.kill(id);
  }
  if (leader_ != 0) control_.stop(leader_);
}

Task<> Supervisor::await_exits(Role role, Duration limit) {
  for (const Time began = loop_.now();;) {
    const Duration left = time_left_to_exit(role, began, limit);
    if (left <= Duration()) co_return;
    co_await await_change(left);
  }
}

Duration Supervisor::time_left_to_exit(Role role, Time began, Duration limit) const {
  return pids(role).empty() ? Duration() : std::max(began, last_saving_) + limit - loop_.now();
}

Task<> Supervisor::await_change(std::optional<Duration> limit) {
  coord::Signal changed(loop_);
  waiters_.push_back(changed.notifier());
  if (limit) {
    co_await changed.wait_for(*limit);
  } else {
    co_await changed.wait();
  }
}

void Supervisor::wake_waiters() {
  for (const io::Callback& wake : std::exchange(waiters_, {})) wake();
}

std::vector<pid_t> Supervisor::pids(Role role) const {
  std::vector<pid_t> found;
  for (const auto& [id, instance] : instances_) {
    if (instance.role == role && instance.process) found.push_back(instance.process->pid);
  }
  return found;
}

void Supervisor::kill(pid_t pid) {
  for (const auto& [id, instance] : instances_) {
    if (instance.process && instance.process->pid == pid && instance.process->host.empty())
      control_.kill(id);
  }
}

const event::Lost* Supervisor::loss_of(pid_t pid) const {
  const auto found = losses_.find(pid);
  return found == losses_.end() ? nullptr : &found->second;
}

}  // namespace bsp::deploy
