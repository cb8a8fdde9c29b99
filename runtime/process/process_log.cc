#include "runtime/process/process_log.h"

#include <execinfo.h>
#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "io/base/signal_stack.h"
#include "runtime/process/crash_report.h"
#include "runtime/telemetry/event_lines.h"
#include "runtime/watch/text.h"

namespace bsp::runtime {
namespace {

constexpr double kCommitPause = 10;
constexpr unsigned kSecondsToWriteStack = 3;

const ProcessLog* crash_log = nullptr;

void write_all(int fd, std::string_view text) {
  // A log that cannot be written is no reason to stop.
  [[maybe_unused]] const ssize_t written = ::write(fd, text.data(), text.size());
}

}  // namespace

std::string log_path(const std::string& folder, const std::string& role, int pid) {
  return fmt::format("{}/{}-{}.log", folder, role, pid);
}

void add_to_log(const std::string& path, std::string_view line) {
  constexpr off_t kLargest = off_t{16} << 20;
  const io::Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
                            path);
  if (lseek(file.fd(), 0, SEEK_END) < kLargest) write_all(file.fd(), fmt::format("{}\n", line));
}

ProcessLog::ProcessLog(const std::string& folder, int descriptor, const std::string& job,
                       const std::string& role, const std::atomic<uint64_t>& step)
    : prefix_(fmt::format("job {} {} {} step", job, role, getpid())), step_(step) {
  const std::string path = folder.empty() ? "the log" : log_path(folder, role, getpid());
  file_ = {folder.empty() ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0)
                          : ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
           path};
  crash_log = this;
  static const io::SignalStack kMainThreads;
  // The first call loads a library, which a signal handler must not do.
  void* frame = nullptr;
  backtrace(&frame, 1);
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction action{};
    // A sanitizer's report says more.
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = on_crash;
    action.sa_flags = SA_SIGINFO | SA_RESETHAND | SA_ONSTACK;
    sigaction(number, &action, nullptr);
  }
}

void ProcessLog::add(const coord::Event& event, const std::string& line) {
  const bool is_own = event.is<event::Following, event::Exiting>();
  if (event.is<event::Sample>() || !(is_own || event.is_stored())) return;
  if (event.is<event::Committed>()) {
    const double now = unix_seconds();
    if (now < next_commit_at_) return;
    next_commit_at_ = now + kCommitPause;
  }
  write(watch::event_text(line));
}

void ProcessLog::write(const std::string& text) const {
  const auto milliseconds = static_cast<int64_t>(unix_seconds() * 1000);
  write_all(file_.fd(), fmt::format("{:%FT%T}.{:03}Z {} {}: {}\n", fmt::gmtime(milliseconds / 1000),
                                    milliseconds % 1000, prefix_, step_.load(), text));
}

// It allocates nothing, and takes no lock of ours.
void ProcessLog::on_crash(int number, siginfo_t* signal, void*) {
  const int last_error = errno;
  // The loader's lock may be held by a thread that will never let go.
  alarm(kSecondsToWriteStack);
  std::array<char, 256> text{};
  const auto end = fmt::format_to_n(text.data(), text.size(), "{} {}: {}\n", crash_log->prefix_,
                                    crash_log->step_.load(), kStackFollows);
  write_all(crash_log->file_.fd(), {text.data(), end.out});
  std::array<void*, 48> frames{};
  constexpr int kOwnFrames = 2;  // This, and the kernel's.
  const int count = backtrace(frames.data(), frames.size()) - kOwnFrames;
  if (count > 0) backtrace_symbols_fd(&frames[kOwnFrames], count, crash_log->file_.fd());
  alarm(0);
  CrashReport::on_crash(*signal, last_error);
  std::raise(number);
}

}  // namespace bsp::runtime
