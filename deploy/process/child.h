#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/base/descriptor.h"
#include "io/uv/uv_loop.h"

namespace bsp::deploy {

struct Command {
  std::string program;
  std::vector<std::string> arguments;    // From argv[0].
  std::vector<std::string> environment;  // NAME=VALUE, unless it inherits that name.
  std::string folder;                    // Empty: the launcher's.
  std::string log;                       // For its output. Empty: the launcher's standard error.
  std::string input = "/dev/null";
  bool output_to_socket = false;      // Its standard output goes to the socket, and not to the log.
  std::vector<std::string> withheld;  // The names of variables that it does not inherit.
  std::optional<mode_t> umask;        // None: the launcher's.
};

// A process that ends with this object, on this machine or another.
class Process {
 public:
  virtual ~Process() = default;
  // 0 until it has started.
  virtual pid_t pid() const = 0;
  virtual void signal(int number) = 0;
  virtual void send_byte() = 0;
};

// A process that cannot outlive this object, or the launcher, however that ends.
class Child final : public Process {
 public:
  // The descriptor of the child's end of its socket to the launcher.
  static constexpr int kSocket = 3;
  static constexpr int kLog = 4;
  // The exit status if there is no such program.
  static constexpr int kCannotExecute = 127;

  struct Handlers {
    // It gets what the child writes to kSocket.
    std::function<void(std::string_view bytes)> received;
    // After all that the child has written. It may destroy the child.
    std::function<void(int wait_status)> exited;
    // Optional. It gets what would go to the launcher's standard error.
    std::function<void(std::string_view bytes)> printed;
    // Optional. It gets what the child writes to kLog.
    std::function<void(std::string_view bytes)> logged;
  };

  // The process is killed when the calling thread ends. Throws Error.
  Child(io::UvLoop& loop, const Command& command, Handlers handlers);
  ~Child() override;

  pid_t pid() const override { return pid_; }
  void signal(int number) override;
  void send_byte() override;

 private:
  // What comes from the child.
  struct Channel {
    void read() const;

    const Child& child;
    std::function<void(std::string_view bytes)> take;
    io::Descriptor ours;
    std::unique_ptr<io::UvHandle<uv_poll_t>> readable;
  };

  // Returns the child's end.
  static io::Descriptor connect(io::UvLoop& loop, Channel& channel);
  void watch_exit(io::UvLoop& loop);
  void reap();

  Handlers handlers_;
  Channel received_{*this, handlers_.received};
  Channel printed_{*this, handlers_.printed};
  Channel logged_{*this, handlers_.logged};
  pid_t pid_ = 0;
  bool reaped_ = false;
  io::Descriptor pidfd_;
  std::optional<io::UvHandle<uv_poll_t>> pidfd_poll_;
  std::optional<io::SignalWatch> sigchld_;  // Only where there are no pidfds, as before Linux 5.3.
};

// "was killed by SIGSEGV", "exited with status 1".
std::string describe_exit(int wait_status);

// A file that needs no disk and leaves no trace, such as a child's input. Its path works in this
// process, while it is open.
io::Descriptor memory_file(std::string_view bytes);

}  // namespace bsp::deploy
