#pragma once

#include <optional>
#include <string>

#include "deploy/job/job_request.h"

namespace bsp::deploy {

// What a command asks of a steward, who answers in its journal. It may be carried out twice.
struct StewardRequest {
  static constexpr char kScale[] = "scale";  // To `number` workers.
  static constexpr char kCancel[] = "cancel";
  static constexpr char kStop[] = "stop";  // With the status `number` and the cause `text`.
  static constexpr char kStatus[] = "status";
  static constexpr char kCheckpoint[] = "checkpoint";  // Into the folder `text`.
  static constexpr char kStore[] = "store";            // `text` is a StoreRelay's.
  static constexpr char kCheckInput[] = "check-input";

  // None for a file that has been cut short.
  static std::optional<StewardRequest> parse(const std::string& bytes);
  std::string to_text() const;

  std::string verb;
  uint32_t number = 0;
  std::string text;
};

}  // namespace bsp::deploy
