#pragma once

#include <optional>
#include <string>

#include "io/error.h"
#include "io/loop.h"
#include "proto/input.pb.h"
#include "proto/stored.pb.h"
#include "runtime/process/process.h"

namespace bsp::deploy {

// A job as the command line asks for it. Paths are absolute.
struct JobRequest {
  proto::InputOptions input;
  proto::Recipe recipe;
  proto::Settings settings;
  std::string output;
  std::string checkpoints;
  std::string from;  // A saved checkpoint to start from.
  std::string events;
  bool overwrite = false;
  bool fresh = false;
  bool quiet = false;
  uint32_t workers = 2;
  uint32_t masters = 2;
  std::optional<Duration> deadline;
  // Of every process. `job`, `zk` and `secret_file` are empty unless the user gave them.
  runtime::ProcessOptions process;
};

// How a command has ended.
struct Verdict {
  Status status = Status::kDone;
  std::string message;  // The summary, or the cause.
};

}  // namespace bsp::deploy
