// One master or worker of a job, on real loops, sockets and ZooKeeper.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "io/base/error.h"
#include "io/base/loop.h"
#include "proto/stored.pb.h"
#include "runtime/process/address.h"
#include "runtime/telemetry/report_page.h"

namespace bsp::runtime {

struct ProcessOptions {
  proto::Member::Role role = proto::Member::WORKER;
  std::string zk;
  std::string job;
  std::string run;
  std::string secret_file;
  // See choose_address(). Without it, a launcher's masters listen on loopback and its workers not
  // at all.
  std::string host;
  uint16_t first_port = 0;
  uint16_t last_port = 0;
  uint32_t threads = 0;  // 0: all usable cores.
  uint64_t memory = 0;   // 0: most of the usable memory.
  std::string scratch;

  // With a launcher, the process reports on this socket, and joins the job when it reads a byte.
  int launcher_socket = -1;
  std::string job_folder;  // The log goes there, or else to this descriptor.
  int log_descriptor = 2;
  // Until it joins, a worker parses its likely share of the job that the folder describes.
  uint32_t share = 0;
  uint32_t shares = 0;

  // On a cluster it reports to the run's steward, and its exit status is for the scheduler.
  bool has_steward = false;
  // Where the plugin is, if that may not be the path in the spec. It may correct the paths in the
  // app's options too.
  std::function<std::string(proto::Spec&)> fetch_plugin;
  ReportPage::Factory make_page = nullptr;
};

inline constexpr char kSpecFile[] = "spec";
inline constexpr char kInputPlanFile[] = "input-plan";
inline constexpr char kLogFolder[] = "logs";
// How often a process tells its launcher that it runs.
inline constexpr Duration kLauncherHeartbeatInterval = 250ms;

// On a cluster, the exit status of a process that has failed while its job goes on.
inline constexpr int kExitToBeReplaced = 70;
// And of one that has seen its job end. It is never 75, which a process that is evicted exits with.
int final_exit_status(Status outcome);

const char* role_name(proto::Member::Role role);

[[noreturn]] void run_process(const ProcessOptions& options);

}  // namespace bsp::runtime
