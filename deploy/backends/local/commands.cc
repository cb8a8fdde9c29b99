#include "deploy/backends/local/commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "io/base/installation.h"
#include "runtime/process/address.h"
#include "runtime/process/resources.h"

namespace bsp::deploy {

std::string own_executable() {
  if (io::is_run_by_loader()) return io::installation_folder() + "/bin/bsp-run";
  static const std::string path = std::filesystem::read_symlink("/proc/self/exe");
  return path;
}

runtime::ProcessOptions local_options(const JobRequest& request, const JobFolder& folder) {
  runtime::ProcessOptions options = request.process;
  options.job = folder.znode_name();
  options.run = folder.spec().value().run();
  options.zk = folder.read(JobFolder::kEnsemble).value();
  options.secret_file = folder.path(JobFolder::kSecret);
  options.job_folder = folder.path();
  options.launcher_socket = Child::kSocket;
  const bool is_alone = request.cluster.backend.empty();
  if (!options.host.empty() || !is_alone)
    options.host = runtime::choose_address(options.host, runtime::Ensemble::parse(options.zk));
  const uint32_t workers = is_alone ? std::max(request.workers, 1U) : 1;
  if (options.threads == 0) options.threads = std::max(1U, runtime::usable_cores() / workers);
  // One share is the leader's. A standby holds next to nothing.
  if (options.memory == 0) options.memory = runtime::usable_memory() / 4 * 3 / (workers + 1);
  return options;
}

Command own_command(const std::string& word) {
  // Not the path: the file there may be replaced while the job runs.
  return {io::is_run_by_loader() ? own_executable() : "/proc/self/exe",
          {own_executable(), word},
          // Huge pages: loading otherwise spends much of its time on page faults. The rest spares
          // the process the second start that cli/same_math.h describes.
          {"GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.cpu.hwcaps=-FMA,-FMA4"}};
}

Command command_for(const runtime::ProcessOptions& options) {
  Command command = own_command(runtime::role_name(options.role));
  const auto add = [&command](const char* name, const auto& value) {
    command.arguments.push_back(fmt::format("--{}", name));
    command.arguments.push_back(fmt::format("{}", value));
  };
  add("job", options.job);
  add("run", options.run);
  add("zk", options.zk);
  add("secret-file", options.secret_file);
  add("threads", options.threads);
  add("memory", options.memory);
  if (!options.scratch.empty()) add("scratch", options.scratch);
  if (options.first_port != 0)
    add("ports", fmt::format("{}-{}", options.first_port, options.last_port));
  if (!options.host.empty()) add("host", options.host);
  add("launcher-socket", options.launcher_socket);
  add("job-folder", options.job_folder);
  if (options.shares > 0) {
    add("share", options.share);
    add("shares", options.shares);
  }
  return command;
}

}  // namespace bsp::deploy
