#pragma once

#include <fmt/core.h>

#include <exception>
#include <stdexcept>
#include <string>

namespace bsp {

// How a command ends. The values are its exit statuses.
enum class Status {
  kDone = 0,
  kFailed = 1,
  kBadInput = 2,
  kCancelled = 3,
  kUnavailable = 75,
  kInterrupted = 130,
};

// The errors that have a remedy of their own.
enum class ErrorKind { kOther, kOutOfMemory, kStepTimeout, kAllTrialsFailed };

// A failure whose message is fit to show to the user.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message, ErrorKind kind = ErrorKind::kOther)
      : std::runtime_error(message), status_(status), kind_(kind) {}
  template <class First, class... Rest>
    requires(!std::is_same_v<std::decay_t<First>, ErrorKind>)
  Error(Status status, fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest)
      : Error(status, fmt::vformat(format, fmt::make_format_args(first, rest...))) {}
  Status status() const { return status_; }
  ErrorKind kind() const { return kind_; }

 private:
  Status status_;
  ErrorKind kind_;
};

// Throws Error with Status::kBadInput: the user's input or options are at fault.
[[noreturn]] void refuse(const std::string& cause);
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  refuse(fmt::format(format, std::forward<Args>(args)...));
}

// Any other exception becomes Status::kFailed.
Error to_error(const std::exception_ptr& thrown);

[[noreturn]] void invariant_broken(const char* condition, const char* file, int line);

}  // namespace bsp

// Stays on in release builds: a dead process is replaced, a confused one is not.
#define BSP_CHECK(condition) \
  ((condition) ? void() : ::bsp::invariant_broken(#condition, __FILE__, __LINE__))
