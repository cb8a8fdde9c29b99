#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <string_view>

#include "io/base/descriptor.h"
#include "io/uv/uv_loop.h"

namespace bsp::runtime {

// Lets a worker that crashes in the code of a sweep's trial say so before it dies. Its leader could
// not otherwise tell that from a kill. There is at most one in a process.
class CrashReport {
 public:
  using Send = std::function<void(const std::string& trial, io::Callback done)>;

  // Before the loop runs. `send` is called on it.
  CrashReport(io::UvLoop& loop, Send send);

  // For a signal handler, on the thread that has crashed. It waits a moment for `send` to be done.
  static void on_crash(const siginfo_t& signal, int last_error);

 private:
  Send send_;
  uv_async_t crashed_{};
  io::Descriptor sent_;
  std::string_view trial_;
  std::atomic<bool> has_crashed_ = false;
};

}  // namespace bsp::runtime
