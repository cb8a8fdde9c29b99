#pragma once

#include "runtime/process/process.h"

namespace bsp::deploy {

// What a scheduler's process is told in place of a run, which does not exist yet when it is
// started.
struct MemberOptions {
  runtime::ProcessOptions process;
  std::string submission;
  Duration give_up = 10min;  // The longest wait for ZooKeeper or the steward.
};

// Has SIGTERM end the process at once, which it does not by itself for a container's first.
void exit_on_termination();

// A master or worker that waits for its submission to be admitted, and then joins that run.
[[noreturn]] void run_member(const MemberOptions& options);

}  // namespace bsp::deploy
