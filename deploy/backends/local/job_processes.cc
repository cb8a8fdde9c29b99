#include "deploy/backends/local/job_processes.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

namespace bsp::deploy {
namespace {

// More than the leader needs to pin repeated deaths on one partition, which is the better message.
constexpr uint32_t kMostLosses = 8;
constexpr uint32_t kPromptRestarts = 3;
constexpr Duration kRestartDelay = 100ms;
constexpr size_t kLossesKept = 1024;
constexpr size_t kLongestPrintedLine = 65536;

std::string name_of(JobProcesses::Role role) {
  if (role == JobProcesses::Role::kZooKeeper) return "zookeeper";
  return role == JobProcesses::Role::kMaster ? "master" : "worker";
}

}  // namespace

JobProcesses::JobProcesses(io::UvLoop& loop, const proto::Settings& settings, Hooks hooks,
                           RemoteWorkers* remote_workers)
    : loop_(loop),
      peer_timeout_(settings.peer_timeout_us()),
      longest_freeze_(std::max<Duration>(10 * peer_timeout_, 30s)),
      hooks_(std::move(hooks)),
      remote_workers_(remote_workers) {}

JobProcesses::~JobProcesses() {
  // All at once, so that they die side by side while each is waited for.
  for (const Place& place : places_) {
    if (place.child) place.child->signal(SIGKILL);
  }
}

void JobProcesses::resize(Role role, uint32_t count) {
  if (standing_down_) return;
  places_.sort([](const Place& a, const Place& b) { return !a.is_waiting() && b.is_waiting(); });
  uint32_t index = 0;
  for (Place& place : places_) {
    if (place.role != role || place.retiring || index++ < count) continue;
    place.retiring = true;
    if (place.is_waiting()) place.child.reset();
    if (place.child) place.child->signal(SIGTERM);
  }
  places_.remove_if([](const Place& place) { return place.retiring && !place.child; });
  for (; index < count; ++index) start(places_.emplace_back(role, index), /*first=*/!released_);
}

void JobProcesses::release() {
  if (std::exchange(released_, true)) return;
  for (const Place& place : places_) {
    if (place.child) place.child->send_byte();
  }
}

void JobProcesses::progressed() {
  for (Place& place : places_) place.losses = 0;
}

void JobProcesses::stand_down() {
  standing_down_ = true;
  places_.remove_if([](const Place& place) { return place.is_waiting(); });
}

std::vector<pid_t> JobProcesses::pids(Role role) const {
  std::vector<pid_t> found;
  for (const Place& place : places_) {
    if (place.role == role && place.child && !place.is_waiting())
      found.push_back(place.child->pid());
  }
  return found;
}

void JobProcesses::signal(pid_t pid, int number) const {
  for (const Place& place : places_) {
    if (place.child && place.host.empty() && place.child->pid() == pid) place.child->signal(number);
  }
}

const event::Lost* JobProcesses::loss_of(pid_t pid) const {
  const auto found = lost_.find(pid);
  return found == lost_.end() ? nullptr : &found->second;
}

void JobProcesses::start(Place& place, bool first) {
  if (standing_down_) return;
  place.lines = {};
  place.last_words = {};
  place.saw_outcome = place.silent = false;
  const auto said = [this, &place](std::string_view bytes) {
    place.silent = false;
    place.watchdog.emplace(loop_, peer_timeout_ + runtime::kLauncherHeartbeatInterval,
                           [this, &place] { on_silence(place); });
    place.lines.add(bytes, [&](std::string_view line) { on_line(place, line); });
  };
  const Child::Handlers handlers{
      said, [this, &place](int status) { on_exit(place, status); },
      [this, &place](std::string_view bytes) { on_output(place, bytes); }};
  if (remote_workers_ != nullptr && place.role == Role::kWorker) {
    place.child = start_remotely(place, handlers);
  } else {
    try {
      place.child =
          std::make_unique<Child>(loop_, hooks_.command(place.role, place.index, first), handlers);
    } catch (const Error& error) {
      return hooks_.gave_up(place.role, {error.status(), error.what()});
    }
    on_start(place);
  }
  if (released_ && place.role != Role::kZooKeeper) place.child->send_byte();
}

std::unique_ptr<Process> JobProcesses::start_remotely(Place& place, Child::Handlers handlers) {
  place.log = {};
  handlers.logged = [this, &place](std::string_view bytes) {
    place.log.add(bytes, [&](std::string_view line) {
      hooks_.logged(place.child->pid(), line.substr(0, line.size() - 1));
    });
  };
  const auto started = [this, &place](const std::string& host) {
    place.host = host;
    on_start(place);
  };
  const auto displaced = [this, &place] {
    if (std::exchange(place.retiring, true) || standing_down_) return;
    start(places_.emplace_back(place.role, place.index), /*first=*/false);
  };
  const auto vanished = [this, &place](const std::string& cause) {
    place.last_words = {cause};
    on_exit(place, SIGKILL);
  };
  return remote_workers_->start({std::move(handlers), started, displaced, vanished});
}

void JobProcesses::on_start(Place& place) {
  hooks_.log(event::Started{name_of(place.role), {place.child->pid(), place.host}});
  if (place.role != Role::kZooKeeper) kill_if_silent_for(place, longest_freeze_);
}

void JobProcesses::on_line(Place& place, std::string_view line) {
  const auto event = coord::Event::parse(line);
  if (!event) return;
  if (const auto* exiting = event->as<event::Exiting>()) place.last_words = *exiting;
  if (event->is<event::Over>()) place.saw_outcome = true;
  hooks_.heard(*event, line);
}

void JobProcesses::on_output(Place& place, std::string_view bytes) const {
  place.output.add(bytes, [&](std::string_view line) {
    hooks_.printed(name_of(place.role), place.child->pid(), line.substr(0, line.size() - 1));
  });
  if (place.output.held() > kLongestPrintedLine) on_output(place, "\n");
}

// The job goes on without a frozen process, so it is left time to thaw, unless it is the last.
void JobProcesses::on_silence(Place& place) {
  place.silent = true;
  const bool is_last = std::ranges::none_of(places_, [&](const Place& other) {
    return other.role == place.role && !other.silent && !other.retiring && !other.is_waiting();
  });
  kill_if_silent_for(place, is_last ? 1ms : longest_freeze_);
}

void JobProcesses::kill_if_silent_for(Place& place, Duration limit) {
  place.watchdog.emplace(loop_, limit, [&place] {
    place.last_words = {"was frozen"};
    place.child->signal(SIGKILL);
  });
}

void JobProcesses::on_exit(Place& place, int wait_status) {
  const pid_t pid = place.child->pid();
  if (place.output.held() > 0) on_output(place, "\n");
  place.child.reset();
  place.watchdog.reset();
  if (place.retiring) {
    places_.remove_if([&place](const Place& each) { return &each == &place; });
  } else if (!standing_down_ && !place.saw_outcome) {
    replace(place, pid, wait_status);
  }
  hooks_.exited(pid);
}

void JobProcesses::replace(Place& place, pid_t pid, int wait_status) {
  const auto status =
      WIFEXITED(wait_status) ? static_cast<Status>(WEXITSTATUS(wait_status)) : Status::kFailed;
  const std::string& cause = place.last_words.cause;
  const bool has_cause = !cause.empty();
  event::Lost lost{.role = name_of(place.role),
                   .process = {pid, place.host},
                   .cause = has_cause ? "ended: " + cause : describe_exit(wait_status),
                   .kind = place.last_words.kind};
  if (WIFSIGNALED(wait_status) && !has_cause) {
    lost.signal = WTERMSIG(wait_status);
  } else {
    lost.status = static_cast<int>(status);
  }
  if (lost_.size() == kLossesKept) lost_.clear();
  lost_[pid] = lost;
  hooks_.log(lost);
  // Another machine may have what that one lacks.
  if (!place.host.empty() && has_cause &&
      (status == Status::kBadInput || status == Status::kUnavailable)) {
    remote_workers_->blame_machine({status, cause});
    return start(place, /*first=*/false);
  }
  if (status == Status::kBadInput && has_cause) return hooks_.gave_up(place.role, {status, cause});

  if (place.losses == 0) place.first_loss = lost;
  // One that gave up by itself has waited for long already.
  const bool gave_up = status == Status::kUnavailable && has_cause;
  place.losses += gave_up ? kMostLosses / 2 : 1;
  if (place.losses >= kMostLosses) {
    const bool surroundings = gave_up || place.role == Role::kZooKeeper;
    return hooks_.gave_up(
        place.role, Outcome::of(coord::Failure::of_crash_loop(
                        surroundings ? Status::kUnavailable : Status::kFailed, place.first_loss)));
  }
  if (place.losses <= kPromptRestarts) return start(place, /*first=*/false);
  place.restart = loop_.timer([this, &place] { start(place, /*first=*/false); });
  place.restart->start(kRestartDelay * (place.losses - kPromptRestarts));
}

}  // namespace bsp::deploy
