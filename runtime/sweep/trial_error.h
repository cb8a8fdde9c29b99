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

// Of the exception that is being handled. Throws if that need not come again when the trial is run
// again: after a lost disk, a changed input file or a lack of memory, say.
TrialError current_trial_error(std::string_view trial);

template <class Call>
std::optional<TrialError> catch_trial_error(std::string_view trial, const Call& call) {
  const std::string_view outer = std::exchange(running_trial, trial);
  try {
    call();
    running_trial = outer;
    return std::nullopt;
  } catch (...) {
    running_trial = outer;
    return current_trial_error(trial);
  }
}

}  // namespace bsp::runtime::sweep
