#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/error.h"
#include "io/loop.h"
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
  proto::Recipe recipe;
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
struct Verdict {
  Status status = Status::kDone;
  std::string message;  // The summary, or the cause.
  std::optional<proto::Culprit> culprit;
};

inline Verdict verdict_of(const proto::Outcome& outcome) {
  return {static_cast<Status>(outcome.status()), outcome.message(),
          outcome.has_culprit() ? std::optional(outcome.culprit()) : std::nullopt};
}

inline proto::Outcome outcome_of(const Verdict& verdict) {
  proto::Outcome outcome;
  outcome.set_status(static_cast<int32_t>(verdict.status));
  outcome.set_message(verdict.message);
  if (verdict.culprit) *outcome.mutable_culprit() = *verdict.culprit;
  return outcome;
}

inline Verdict with_advice(Verdict verdict) {
  if (verdict.status == Status::kSurroundings || verdict.status == Status::kInterrupted)
    verdict.message += "; the same command resumes the job";
  return verdict;
}

}  // namespace bsp::deploy
