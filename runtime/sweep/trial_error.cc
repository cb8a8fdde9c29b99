#include "runtime/sweep/trial_error.h"

#include <fmt/core.h>

#include <new>
#include <system_error>

#include "bsp/store.h"
#include "bsp/table.h"

namespace bsp::runtime::sweep {
namespace {

[[noreturn]] void fail_the_job(std::string_view trial, std::string_view cause,
                               ErrorKind kind = ErrorKind::kOther) {
  throw Error(Status::kFailed, fmt::format("{}: {}", trial, cause), kind);
}

}  // namespace

TrialError current_trial_error(std::string_view trial) {
  try {
    throw;
  } catch (const InputError& error) {
    return {0, Status::kBadInput, error.what()};
  } catch (const std::bad_alloc&) {
    fail_the_job(trial, "out of memory; resume with more memory or fewer --trials-at-once",
                 ErrorKind::kOutOfMemory);
  } catch (const std::system_error& error) {
    fail_the_job(trial, error.what());
  } catch (const StoreError& error) {
    fail_the_job(trial, error.what());
  } catch (...) {
    const Error error = to_error(std::current_exception());
    if (error.status() != Status::kFailed) throw;
    return {0, error.status(), error.what()};
  }
}

}  // namespace bsp::runtime::sweep
