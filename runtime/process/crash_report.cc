#include "runtime/process/crash_report.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/sweep/trial_error.h"

namespace bsp::runtime {
namespace {

// The loop may need a lock that the crashed thread holds.
constexpr int kSendTimeoutMs = 2000;

CrashReport* report = nullptr;

// Not a signal that another process has sent, a failing disk behind a mapped file, or what follows
// from a failed allocation.
bool is_own_fault(const siginfo_t& signal, int last_error) {
  const bool is_from_kernel = signal.si_code > 0;
  return (is_from_kernel || signal.si_pid == getpid()) && signal.si_signo != SIGBUS &&
         last_error != ENOMEM;
}

}  // namespace

CrashReport::CrashReport(io::UvLoop& loop, Send send)
    : send_(std::move(send)), sent_(eventfd(0, EFD_CLOEXEC), "an eventfd") {
  const auto on_loop = [](uv_async_t*) {
    report->send_(std::string(report->trial_), [] { eventfd_write(report->sent_.fd(), 1); });
  };
  io::check_uv(uv_async_init(loop.uv(), &crashed_, on_loop), "prepare for crashes");
  report = this;
}

void CrashReport::on_crash(const siginfo_t& signal, int last_error) {
  if (report == nullptr || sweep::running_trial.empty() || !is_own_fault(signal, last_error))
    return;
  if (!report->has_crashed_.exchange(true)) {
    report->trial_ = sweep::running_trial;
    uv_async_send(&report->crashed_);
  }
  pollfd sent{.fd = report->sent_.fd(), .events = POLLIN};
  poll(&sent, 1, kSendTimeoutMs);
}

}  // namespace bsp::runtime
