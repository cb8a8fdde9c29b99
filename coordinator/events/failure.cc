#include "coordinator/events/failure.h"

#include <fmt/core.h>

#include "coordinator/events/event.h"

namespace bsp::coord {

Failure Failure::of(Status status, const event::Lost& loss) {
  return {.status = status,
          .cause = loss.cause,
          .kind = loss.kind,
          .role = loss.role,
          .process = loss.process,
          .lost = true,
          .signal = loss.signal};
}

Failure Failure::of_crash_loop(Status status, const event::Lost& first) {
  Failure failure = of(status, first);
  failure.crash_loop = true;
  return failure;
}

void Failure::add_exit(const event::Lost& loss) {
  const bool is_exit_known = loss.signal != 0 || loss.status;
  if (!lost || silent || crash_loop || !is_exit_known) return;
  exit = loss.cause;
  signal = loss.signal;
  kind = loss.kind;
}

std::string Failure::first_cause() const {
  if (!lost) return cause;
  return fmt::format("{} {}{} {}{}", role, process.pid,
                     process.host.empty() ? "" : " on " + process.host, cause,
                     exit.empty() ? "" : ": it " + exit);
}

std::string Failure::message() const {
  std::string text = trial.empty() ? "" : trial + ": ";
  if (crash_loop) {
    text += fmt::format("a {} keeps dying with no progress in between; the first cause: ", role);
  } else if (partition) {
    text += fmt::format("{} keeps failing {}; the first cause: ", description,
                        phase == "stepping" ? fmt::format("in step {}", step)
                        : phase == "saving" ? "while it is saved"
                                            : "while " + phase);
  }
  return text + first_cause();
}

}  // namespace bsp::coord
