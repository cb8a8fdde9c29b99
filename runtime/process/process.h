// One master or worker of a job, on real loops, sockets and ZooKeeper.
#pragma once

#include <cstdint>
#include <string>

#include "io/loop.h"
#include "proto/stored.pb.h"

namespace bsp::runtime {

// --zk HOSTS[/chroot]
struct Ensemble {
  // Throws Error with Status::kBadInput.
  static Ensemble parse(const std::string& text);
  std::string job_root(const std::string& job) const { return chroot + "/bsp/" + job; }

  std::string servers;
  std::string chroot;
};

struct ProcessOptions {
  proto::Member::Role role = proto::Member::WORKER;
  std::string zk;
  std::string job;
  std::string run;
  std::string secret_file;
  std::string host;  // Empty: a master listens on loopback, and a worker not at all.
  uint16_t first_port = 0;
  uint16_t last_port = 0;
  uint32_t threads = 0;  // 0: all usable cores.
  uint64_t memory = 0;   // 0: most of the usable memory.
  std::string scratch;

  // With a launcher, the process reports on this socket, and joins the job when it reads a byte.
  int launcher_socket = -1;
  // Until then, a worker parses its likely share of the job that this folder describes.
  std::string job_folder;
  uint32_t share = 0;
  uint32_t shares = 0;
};

inline constexpr char kSpecFile[] = "spec";
inline constexpr char kInputPlanFile[] = "input-plan";
// How often a process tells its launcher that it runs.
inline constexpr Duration kLauncherBeat = 250ms;

[[noreturn]] void run_process(const ProcessOptions& options);

}  // namespace bsp::runtime
