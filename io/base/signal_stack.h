#pragma once

#include <csignal>
#include <memory>

namespace bsp::io {

// Room for this thread's signal handlers, so that they can run once its own stack has overflowed.
class SignalStack {
 public:
  SignalStack() {
    stack_t stack{};
    // A sanitizer brings its own.
    if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
    room_ = std::make_unique_for_overwrite<char[]>(kBytes);
    stack = {.ss_sp = room_.get(), .ss_size = kBytes};
    sigaltstack(&stack, nullptr);
  }
  SignalStack(const SignalStack&) = delete;
  ~SignalStack() {
    const stack_t none{.ss_flags = SS_DISABLE};
    if (room_) sigaltstack(&none, nullptr);
  }

 private:
  static constexpr size_t kBytes = size_t{64} << 10;

  std::unique_ptr<char[]> room_;
};

}  // namespace bsp::io
