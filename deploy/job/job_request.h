#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/base/error.h"
#include "io/base/loop.h"
#include "proto/input.pb.h"
#include "proto/stored.pb.h"
#include "runtime/process/process.h"

namespace bsp::deploy {

// The part of a request that only a cluster has.
struct ClusterRequest {
  std::string backend;  // Empty: this machine.
  std::multimap<std::string, std::string> settings;
  // The options that the steward needs, with paths made absolute and --config read.
  std::vector<std::string> arguments;
  bool detach = false;
  bool dry_run = false;
  Duration start_timeout = 20s;
  uint64_t scratch_size = 0;
};

// A job as the command line asks for it. Paths are absolute.
struct JobRequest {
  proto::InputOptions input;
  proto::JobParameters parameters;
  proto::Settings settings;
  std::string output;
  std::string checkpoints;
  std::string from;  // A saved checkpoint to start from.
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
  ClusterRequest cluster;
  // By name, for people to read.
  std::vector<std::pair<std::string, std::string>> options;
};

inline std::string trace_path(const JobRequest& request, const std::string& job) {
  return request.trace.empty() ? job + ".trace.json" : request.trace;
}

// How a command has ended.
struct Outcome {
  Status status = Status::kDone;
  std::string message;  // The summary, or the cause.
  std::optional<proto::Culprit> culprit;
};

inline Outcome from_stored(const proto::Outcome& stored_outcome) {
  return {static_cast<Status>(stored_outcome.status()), stored_outcome.message(),
          stored_outcome.has_culprit() ? std::optional(stored_outcome.culprit()) : std::nullopt};
}

inline proto::Outcome to_stored(const Outcome& outcome) {
  proto::Outcome stored_outcome;
  stored_outcome.set_status(static_cast<int32_t>(outcome.status));
  stored_outcome.set_message(outcome.message);
  if (outcome.culprit) *stored_outcome.mutable_culprit() = *outcome.culprit;
  return stored_outcome;
}

inline Outcome with_resume_advice(Outcome outcome) {
  if (outcome.status == Status::kUnavailable || outcome.status == Status::kInterrupted)
    outcome.message += "; the same command resumes the job";
  return outcome;
}

}  // namespace bsp::deploy
