#include "deploy/backends/cluster/member.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "deploy/backends/cluster/shared_files.h"
#include "deploy/backends/cluster/ticket.h"

namespace bsp::deploy {
namespace {

coord::Task<> await_admission(RunClient& client, const MemberOptions& options,
                              Ticket::Contents* contents) {
  Ticket ticket(client, options.submission);
  for (;;) {
    coord::Signal changed(client.tree().loop());
    *contents = co_await ticket.read(&changed);
    if (contents->spec || contents->outcome) co_return;
    const bool in_time = co_await changed.wait_for(options.give_up);
    if (in_time) continue;
    throw Error(Status::kUnavailable,
                "no steward with this secret has admitted submission {} of {} in {} s",
                options.submission, options.process.job, to_seconds(options.give_up));
  }
}

Ticket::Contents read_admission(const MemberOptions& options) {
  io::UvLoop loop;
  RunClient client(loop, options.process);
  Ticket::Contents contents;
  client.run(await_admission(client, options, &contents), options.give_up);
  return contents;
}

[[noreturn]] void leave(const MemberOptions& options, const std::string& cause, int status) {
  fmt::print(stderr, "bsp-run {}: {}\n", runtime::role_name(options.process.role), cause);
  _exit(status);
}

}  // namespace

void exit_on_termination() {
  std::signal(SIGTERM, [](int) { _exit(static_cast<int>(Status::kUnavailable)); });
}

void run_member(const MemberOptions& options) {
  exit_on_termination();
  try {
    const Ticket::Contents stored = read_admission(options);
    if (const auto& outcome = stored.outcome) {
      leave(options, outcome->status == Status::kDone ? "the job is done" : outcome->message,
            runtime::final_exit_status(outcome->status));
    }
    runtime::ProcessOptions process = options.process;
    process.run = stored.spec.value().run();
    process.has_steward = true;
    process.fetch_plugin = open_shared_files;
    runtime::run_process(process);
  } catch (const Error& error) {
    // Even with bad input: the job goes on, and the next host may have what this one lacks.
    leave(options, error.what(), runtime::kExitToBeReplaced);
  }
}

}  // namespace bsp::deploy
