#pragma once

#include <fmt/core.h>

#include "io/base/error.h"
#include "proto/stored.pb.h"

namespace bsp::coord {

// What --steps makes of the stage that the app has reached in a step.
inline proto::Progress::Stage within_step_limit(proto::Progress::Stage stage, uint64_t step,
                                                uint64_t limit, std::string_view app) {
  if (step != limit) return stage;
  if (stage == proto::Progress::SETTING_UP) {
    throw Error(
        Status::kFailed,
        fmt::format("--steps {} ran out while {} was still setting up; raise it", limit, app));
  }
  return stage == proto::Progress::RUNNING ? proto::Progress::LIMIT : stage;
}

}  // namespace bsp::coord
