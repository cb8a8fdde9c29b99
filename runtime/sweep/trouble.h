#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "bsp/table.h"
#include "io/error.h"

namespace bsp::runtime::sweep {

// What one trial has thrown.
struct Trouble {
  uint32_t partition = 0;
  Status status = Status::kFailed;
  std::string cause;
};

// Throws on what is not the trial's fault, such as a lost disk or a changed input file.
template <class Call>
std::optional<Trouble> trouble_in(const Call& call) {
  try {
    call();
    return std::nullopt;
  } catch (const InputError& error) {
    return Trouble{0, Status::kBadInput, error.what()};
  } catch (...) {
    const Error error = to_error(std::current_exception());
    if (error.status() != Status::kFailed) throw;
    return Trouble{0, error.status(), error.what()};
  }
}

}  // namespace bsp::runtime::sweep
