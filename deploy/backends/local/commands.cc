#include "deploy/backends/local/commands.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/base/resources.h"
#include "runtime/process/address.h"

namespace bsp::deploy {

runtime::ProcessOptions local_options(const JobRequest& request, const JobFolder& folder) {
  runtime::ProcessOptions options = request.process;
  options.job = folder.znode_name();
  options.run = folder.spec().value().run();
  options.zk = folder.read(JobFolder::kEnsemble).value();
  options.secret_file = folder.path(JobFolder::kSecret);
  options.job_folder = folder.path();
  options.launcher_socket = Child::kSocket;
  const bool is_alone = request.placement.backend == kLocal;
  if (!options.host.empty() || !is_alone)
    options.host = runtime::choose_address(options.host, runtime::Ensemble::parse(options.zk));
  const uint32_t workers = is_alone ? std::max(request.workers, 1U) : 1;
  if (options.threads == 0) options.threads = std::max(1U, io::usable_cores() / workers);
  // One share is the leader's. A standby holds next to nothing.
  if (options.memory == 0) options.memory = io::usable_memory() / 4 * 3 / (workers + 1);
  return options;
}

Command command_for(const Program& program, const runtime::ProcessOptions& options) {
  Command command = program.command(runtime::role_name(options.role));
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
