#include "deploy/backends/local/job_processes.h"

#include <csignal>

namespace bsp::deploy {
namespace {

constexpr size_t kLongestPrintedLine = 65536;

}  // namespace

JobProcesses::JobProcesses(io::UvLoop& loop, Duration peer_timeout, Hooks hooks,
                           RemoteWorkers* remote_workers)
    : loop_(loop),
      hooks_(std::move(hooks)),
      remote_workers_(remote_workers),
      supervisor_(loop, *this, peer_timeout, hooks_.supervisor) {}

void JobProcesses::release() {
  if (std::exchange(is_released_, true)) return;
  for (const auto& [id, entry] : entries_) entry.process->send_byte();
}

void JobProcesses::kill_all() {
  // All at once, so that they die side by side while each is waited for.
  for (const auto& [id, entry] : entries_) entry.process->signal(SIGKILL);
  entries_.clear();
}

void JobProcesses::start(InstanceId id, Role role, uint32_t index, bool is_replacement) {
  const bool is_remote = remote_workers_ != nullptr && role == Role::kWorker;
  Entry entry{role};
  if (is_remote) {
    entry.process = remote_workers_->start(remote_handlers(id));
  } else {
    const Command command = hooks_.command(role, index, !is_replacement && !is_released_);
    entry.process = std::make_unique<Child>(loop_, command, child_handlers(id));
  }
  Process& process = *entries_.emplace(id, std::move(entry)).first->second.process;
  if (is_released_ && role != Role::kZooKeeper) process.send_byte();
  if (!is_remote) supervisor_.on_started(id, process.pid(), /*host=*/"");
}

void JobProcesses::stop(InstanceId id) {
  Process& process = *entries_.at(id).process;
  if (process.pid() != 0) return process.signal(SIGTERM);
  entries_.erase(id);
}

void JobProcesses::kill(InstanceId id) {
  if (entries_.contains(id)) entries_.at(id).process->signal(SIGKILL);
}

bool JobProcesses::avoid_machine(const Outcome& cause) {
  remote_workers_->avoid_machine(cause);
  return true;
}

Child::Handlers JobProcesses::child_handlers(InstanceId id) {
  const auto received = [this, id](std::string_view bytes) {
    supervisor_.on_heartbeat(id);
    entries_.at(id).events.add(bytes, [&](std::string_view line) {
      const auto event = coord::Event::parse(line);
      if (!event) return;
      supervisor_.on_event(id, *event);
      hooks_.event(*event, line);
    });
  };
  const auto exited = [this, id](int wait_status) {
    forget(id);
    supervisor_.on_exit(id, wait_status);
  };
  return {received, exited,
          [this, id](std::string_view bytes) { on_output(entries_.at(id), bytes); }};
}

RemoteWorkers::Handlers JobProcesses::remote_handlers(InstanceId id) {
  RemoteWorkers::Handlers handlers{child_handlers(id)};
  handlers.child.logged = [this, id](std::string_view bytes) {
    Entry& entry = entries_.at(id);
    entry.log.add(bytes, [&](std::string_view line) {
      hooks_.logged(entry.process->pid(), line.substr(0, line.size() - 1));
    });
  };
  handlers.started = [this, id](const std::string& host) {
    supervisor_.on_started(id, entries_.at(id).process->pid(), host);
  };
  handlers.evicted = [this, id] { supervisor_.on_evicted(id); };
  handlers.unreachable = [this, id](const std::string& cause) {
    forget(id);
    supervisor_.on_unreachable(id, cause);
  };
  return handlers;
}

void JobProcesses::on_output(Entry& entry, std::string_view bytes) const {
  entry.output.add(bytes, [&](std::string_view line) {
    hooks_.printed(entry.role, entry.process->pid(), line.substr(0, line.size() - 1));
  });
  if (entry.output.held() > kLongestPrintedLine) on_output(entry, "\n");
}

void JobProcesses::forget(InstanceId id) {
  if (Entry& entry = entries_.at(id); entry.output.held() > 0) on_output(entry, "\n");
  entries_.erase(id);
}

}  // namespace bsp::deploy
