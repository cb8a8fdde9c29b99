// Preloaded into a master or worker, it notes the main thread's stack at every tick of the kernel
// that finds the thread running. perf's timers are set anew at each context switch, which makes
// short steps several times as long.
#include <execinfo.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <string>
#include <string_view>

namespace {

int samples = -1;

void note_stack(int) {
  const int interrupted = errno;
  std::array<void*, 32> frames{};  // As stacks.py reads them.
  backtrace(frames.data(), frames.size());
  [[maybe_unused]] const ssize_t written = write(samples, &frames, sizeof frames);
  errno = interrupted;
}

[[gnu::constructor]] void start(int count, char** words) {
  const std::string_view role = count > 1 ? words[1] : "";
  const char* folder = std::getenv("SAMPLES_FOLDER");
  if (folder == nullptr || (role != "master" && role != "worker")) return;
  const std::string path = std::string(folder) + "/" + std::to_string(getpid());
  samples = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  // The first call loads a library, which a signal handler must not do.
  note_stack(0);
  std::signal(SIGPROF, note_stack);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGPROF;
  event._sigev_un._tid = gettid();
  timer_t timer = nullptr;
  const itimerspec at_every_tick{.it_interval = {0, 1}, .it_value = {0, 1}};
  if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0) std::abort();
  timer_settime(timer, 0, &at_every_tick, nullptr);
}

}  // namespace
