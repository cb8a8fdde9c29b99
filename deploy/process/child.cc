#include "deploy/process/child.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "io/base/error.h"
#include "io/base/installation.h"

namespace bsp::deploy {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_of(const Command& command) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  // The tarball's script has set it for the glibc that it carries, which other programs do not use.
  if (io::is_run_by_loader())
    std::erase_if(entries, [](const std::string& each) { return each.starts_with("GCONV_PATH="); });
  for (const std::string& name : command.withheld)
    std::erase_if(entries, [&](const std::string& each) { return each.starts_with(name + "="); });
  for (const std::string& entry : command.environment) {
    const std::string prefix = entry.substr(0, entry.find('=') + 1);
    const auto has_name = [&prefix](const std::string& each) { return each.starts_with(prefix); };
    if (std::ranges::none_of(entries, has_name)) entries.push_back(entry);
  }
  return entries;
}

// Not uv_spawn, which cannot tie a child's life to its parent's.
pid_t spawn(const Command& command, int socket, int output, int own_log) {
  const std::vector<std::string> environment = environment_of(command);
  const std::vector<char*> argv = pointers_to(command.arguments);
  const std::vector<char*> envp = pointers_to(environment);
  const auto input = io::Descriptor::open(command.input, O_RDONLY);
  const auto log = command.log.empty()
                       ? io::Descriptor()
                       : io::Descriptor::open(command.log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const pid_t parent = getpid();
  // Until exec, a signal to the child would run the launcher's handlers.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t pid = fork();
  if (pid != 0) {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (pid < 0) io::throw_errno("start", command.program);
    return pid;
  }
  // A group of its own: Ctrl-C goes to the launcher alone, which stops the job in order. Not a
  // session: Linux schedules sessions apart, and a process could not yield its core to another.
  setpgid(0, 0);
  std::signal(SIGTTOU, SIG_IGN);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) std::signal(number, SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (command.umask) umask(*command.umask);
  dup2(input.fd(), STDIN_FILENO);
  dup2(log ? log.fd() : output, STDOUT_FILENO);
  dup2(STDOUT_FILENO, STDERR_FILENO);
  if (command.output_to_socket) dup2(socket, STDOUT_FILENO);
  dup2(socket, Child::kSocket);
  fcntl(Child::kSocket, F_SETFD, 0);
  if (own_log >= 0) dup2(own_log, Child::kLog);
  // The ZooKeeper client's descriptors lack close-on-exec.
  closefrom((own_log >= 0 ? Child::kLog : Child::kSocket) + 1);
  if (getppid() == parent && (command.folder.empty() || chdir(command.folder.c_str()) == 0)) {
    execvpe(command.program.c_str(), argv.data(), envp.data());
  }
  _exit(Child::kCannotExecute);
}

}  // namespace

Child::Child(io::UvLoop& loop, const Command& command, Handlers handlers)
    : handlers_(std::move(handlers)) {
  const io::Descriptor socket = connect(loop, received_);
  const io::Descriptor output = printed_.take ? connect(loop, printed_) : io::Descriptor();
  const io::Descriptor log = logged_.take ? connect(loop, logged_) : io::Descriptor();
  pid_ = spawn(command, socket.fd(), output ? output.fd() : STDERR_FILENO, log.fd());
  watch_exit(loop);
}

void Child::watch_exit(io::UvLoop& loop) {
  pidfd_ = {static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)), "a child's pidfd"};
  if (!pidfd_) {
    sigchld_.emplace(loop, SIGCHLD, [this] { reap(); });
    std::raise(SIGCHLD);  // It may have exited already.
    return;
  }
  uv_poll_init(loop.uv(), pidfd_poll_.emplace(this).get(), pidfd_.fd());
  uv_poll_start(pidfd_poll_->get(), UV_READABLE,
                [](uv_poll_t* poll, int, int) { static_cast<Child*>(poll->data)->reap(); });
}

io::Descriptor Child::connect(io::UvLoop& loop, Channel& channel) {
  std::array<int, 2> ends{};
  // A program can open /dev/stdout only if that is a pipe.
  const int failed = &channel == &channel.child.printed_
                         ? pipe2(ends.data(), O_CLOEXEC)
                         : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  if (failed != 0) io::throw_errno("start", "a process");
  channel.ours = {ends[0], "a child's channel"};
  channel.readable = std::make_unique<io::UvHandle<uv_poll_t>>(&channel);
  uv_poll_init(loop.uv(), channel.readable->get(), ends[0]);
  uv_poll_start(channel.readable->get(), UV_READABLE,
                [](uv_poll_t* poll, int, int) { static_cast<Channel*>(poll->data)->read(); });
  return {ends[1], ""};
}

Child::~Child() {
  if (reaped_) return;
  signal(SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void Child::signal(int number) {
  if (!reaped_) kill(pid_, number);
}

void Child::send_byte() { send(received_.ours.fd(), "\n", 1, MSG_NOSIGNAL); }

void Child::Channel::read() const {
  if (!ours) return;
  std::array<char, 65536> bytes;
  ssize_t count = 0;
  // A process that it has started may go on writing.
  int reads_left = 256;
  do {
    count = ::read(ours.fd(), bytes.data(), bytes.size());
    if (count > 0 && take) take({bytes.data(), static_cast<size_t>(count)});
  } while (count > 0 && child.reaped_ && --reads_left > 0);
  if (count == 0 || (count < 0 && errno != EAGAIN)) uv_poll_stop(readable->get());
}

void Child::reap() {
  int status = 0;
  if (reaped_ || waitpid(pid_, &status, WNOHANG) != pid_) return;
  reaped_ = true;
  pidfd_poll_.reset();
  logged_.read();
  printed_.read();
  received_.read();
  const auto exited = std::move(handlers_.exited);
  exited(status);
}

std::string describe_exit(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    const char* name = sigabbrev_np(WTERMSIG(wait_status));
    return name != nullptr ? fmt::format("was killed by SIG{}", name)
                           : fmt::format("was killed by signal {}", WTERMSIG(wait_status));
  }
  if (WEXITSTATUS(wait_status) == Child::kCannotExecute) return "could not be run";
  return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
}

io::Descriptor memory_file(std::string_view bytes) {
  const int fd = memfd_create("bsp-run", MFD_CLOEXEC);
  if (fd < 0) io::throw_errno("make", "a file in memory");
  io::Descriptor file(fd, "/proc/self/fd/" + std::to_string(fd));
  file.write(bytes);
  return file;
}

}  // namespace bsp::deploy
