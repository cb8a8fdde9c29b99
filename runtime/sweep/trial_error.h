// Tells a trial's own failures, which go into the result, from those of its environment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "io/base/error.h"

namespace bsp::runtime::sweep {

// What one trial has thrown.
struct TrialError {
  uint32_t partition = 0;
  Status status = Status::kFailed;
  std::string cause;
};

// The name of the trial whose code this thread is in, or nothing. A signal handler may read it.
inline thread_local std::string_view running_trial;

// Describes the exception that is being handled. It throws instead if another run of the trial
// might not meet it, as with a lost disk, a changed input file or a lack of memory.
TrialError current_trial_error(std::string_view trial);

template <class Call>
std::optional<TrialError> catch_trial_error(std::string_view trial, const Call& call) {
  const std::string_view job_context = std::exchange(running_trial, trial);
  try {
    call();
    running_trial = job_context;
    return std::nullopt;
  } catch (...) {
    running_trial = job_context;
    return current_trial_error(trial);
  }
}

}  // namespace bsp::runtime::sweep
