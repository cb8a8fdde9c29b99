#include "deploy/cluster/member.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "deploy/cluster/kit.h"
#include "deploy/cluster/ticket.h"

namespace bsp::deploy {
namespace {

coord::Task<> await_ticket(RunClient& client, const MemberOptions& options,
                           Ticket::Reading* reading) {
  Ticket ticket(client, options.submission);
  for (;;) {
    coord::Signal changed(client.tree().loop());
    *reading = co_await ticket.read(&changed);
    if (reading->spec || reading->outcome) co_return;
    const bool in_time = co_await changed.wait_for(options.give_up);
    if (in_time) continue;
    throw Error(Status::kSurroundings,
                fmt::format("no steward with this secret has admitted submission {} of {} in {} s",
                            options.submission, options.process.job, to_seconds(options.give_up)));
  }
}

Ticket::Reading read_ticket(const MemberOptions& options) {
  io::UvLoop loop;
  RunClient client(loop, options.process);
  Ticket::Reading reading;
  client.run(await_ticket(client, options, &reading), options.give_up);
  return reading;
}

[[noreturn]] void leave(const MemberOptions& options, const std::string& cause, int status) {
  fmt::print(stderr, "bsp-run {}: {}\n", runtime::role_name(options.process.role), cause);
  _exit(status);
}

}  // namespace

void exit_on_termination() {
  std::signal(SIGTERM, [](int) { _exit(static_cast<int>(Status::kSurroundings)); });
}

void run_member(const MemberOptions& options) {
  exit_on_termination();
  try {
    const Ticket::Reading ticket = read_ticket(options);
    if (const auto& outcome = ticket.outcome) {
      leave(options, outcome->status == Status::kDone ? "the job is done" : outcome->message,
            runtime::final_exit_status(outcome->status));
    }
    runtime::ProcessOptions process = options.process;
    process.run = ticket.spec.value().run();
    process.has_steward = true;
    process.fetch_plugin = open_kit;
    runtime::run_process(process);
  } catch (const Error& error) {
    // Even with bad input: the job goes on, and the next host may have what this one lacks.
    leave(options, error.what(), runtime::kExitToBeReplaced);
  }
}

}  // namespace bsp::deploy
