#pragma once

#include <optional>
#include <string>
#include <vector>

#include "coordinator/events/event.h"
#include "deploy/job/backend.h"
#include "deploy/process/program.h"
#include "io/base/error.h"
#include "io/base/loop.h"
#include "proto/input.pb.h"
#include "proto/stored.pb.h"
#include "runtime/process/process.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {

inline constexpr char kLocal[] = "local";

// Where a job runs. All but the first two members are for clusters.
struct LaunchTarget {
  std::string backend = kLocal;
  BackendSettings settings;
  // The options that the steward needs, with paths made absolute and --config read.
  std::vector<std::string> arguments;
  bool detach = false;
  bool dry_run = false;
  Duration start_timeout = 20s;
  uint64_t scratch_size = 0;
};

// A job as a client asks for it. Paths are absolute.
struct JobRequest {
  Program program;
  std::string app;  // The name of a bundled app, or a plugin's path as the user has given it.
  proto::InputOptions input;
  proto::JobParameters parameters;
  proto::Settings settings;
  std::string output;
  std::string checkpoints;
  std::string from;    // A saved checkpoint to start from.
  std::string config;  // The file from which options were read.
  std::string events;
  std::string trace;  // Empty: named after the job. The settings say whether there is one.
  std::optional<proto::Address> metrics;
  bool overwrite = false;
  bool fresh = false;
  bool quiet = false;
  bool verbose = false;
  uint32_t workers = 2;
  uint32_t masters = 2;
  std::optional<Duration> deadline;
  // Of every process. `job`, `zk` and `secret_file` are empty unless the user gave them.
  runtime::ProcessOptions process;
  int64_t instruction_set = 0;  // 0: the best of the machine that admits the job.
  LaunchTarget target;
  // The effective options, by name, for people to read.
  std::vector<std::pair<std::string, std::string>> options;
};

inline std::string trace_path(const JobRequest& request, const std::string& job) {
  return request.trace.empty() ? job + ".trace.json" : request.trace;
}

// How a job or a command has ended.
struct Outcome {
  static Outcome of(const Error& error) { return {error.status(), error.what()}; }
  static Outcome of(coord::Failure failure) {
    return {.status = failure.status, .message = failure.message(), .failure = std::move(failure)};
  }

  // Nothing of the job is left to resume.
  bool is_final() const { return status == Status::kDone || status == Status::kCancelled; }
  // The job has ended through no fault of its own, and the same request resumes it.
  bool is_stopped() const {
    return status == Status::kUnavailable || status == Status::kInterrupted;
  }

  event::Finished to_event() const { return runtime::finished_event(status, message, failure); }

  Status status = Status::kDone;
  std::string message;  // The summary, or the cause.
  std::optional<proto::Culprit> culprit;
  std::optional<coord::Failure> failure;  // What the message tells, if a process of the job failed.
};

inline Outcome from_stored(const proto::Outcome& stored_outcome) {
  return {static_cast<Status>(stored_outcome.status()), stored_outcome.message(),
          stored_outcome.has_culprit() ? std::optional(stored_outcome.culprit()) : std::nullopt,
          coord::parse_failure(stored_outcome.failure())};
}

inline proto::Outcome to_stored(const Outcome& outcome) {
  proto::Outcome stored_outcome;
  stored_outcome.set_status(static_cast<int32_t>(outcome.status));
  stored_outcome.set_message(outcome.message);
  if (outcome.culprit) *stored_outcome.mutable_culprit() = *outcome.culprit;
  if (outcome.failure) stored_outcome.set_failure(to_json(*outcome.failure));
  return stored_outcome;
}

inline Outcome with_resume_advice(Outcome outcome) {
  if (outcome.is_stopped()) outcome.message += "; the same command resumes the job";
  return outcome;
}

}  // namespace bsp::deploy
