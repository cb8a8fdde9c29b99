#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "coordinator/events/fields.h"
#include "io/base/error.h"

namespace bsp::event {
struct Lost;
}

namespace bsp::coord {

// Why a job, or one trial of a sweep, has failed. Code reads the fields; only message() and
// first_cause() put them into words.
struct Failure {
  static Failure of(const Error& error) { return {error.status(), error.what(), error.kind()}; }
  static Failure of(Status status, const event::Lost& loss);
  // A supervisor gives up, because the replacements of this process keep dying too.
  static Failure of_crash_loop(Status status, const event::Lost& first);

  // A leader sees only that a worker has died. This adds what the worker's supervisor has seen.
  void add_exit(const event::Lost& loss);

  // "partition 3 (...) keeps failing in step 4; the first cause: worker 12 on host died".
  std::string message() const;
  std::string first_cause() const;

  Status status = Status::kFailed;

  // The first cause: an error's message or, after a loss, what became of the process, like "died".
  std::string cause;
  ErrorKind kind = ErrorKind::kOther;
  std::string role;
  event::ProcessId process;  // Unset for an error of the leader itself.
  bool lost = false;         // The process is gone. Otherwise it has reported an error.
  bool silent = false;       // It was given up for its silence, and may still be alive.
  std::string exit;          // How it ended, like "was killed by SIGSEGV".
  int signal = 0;
  std::string crashed_in;  // The trial whose code it said it was running when it crashed.

  // What has failed repeatedly.
  bool crash_loop = false;
  std::optional<uint32_t> partition;
  std::string description;  // Of the partition, with its part of the input.
  std::string phase;        // loading, stepping, saving or writing.
  uint64_t step = 0;
  std::string trial;

  BSP_FIELDS(status, cause, event::kIfSet, kind, role, process, lost, silent, exit, signal,
             crashed_in, crash_loop, partition, description, phase, step, trial)
};

// How a leader has lost a worker.
struct WorkerLoss {
  std::string cause = "died";
  bool silent = false;
  std::string crashed_in;  // As in Failure.
};

// The form in which a Failure is stored, which is the one that it has in events.
std::string to_json(Failure failure);
std::optional<Failure> parse_failure(std::string_view json);

}  // namespace bsp::coord
