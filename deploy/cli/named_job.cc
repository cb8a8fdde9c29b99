#include "deploy/cli/named_job.h"

#include <fmt/core.h>

#include <algorithm>

#include "deploy/backends/local/embedded_zookeeper.h"
#include "deploy/cli/backends.h"
#include "deploy/cli/command_line.h"
#include "deploy/cli/commands.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {

Call::Call(const Arguments& arguments, const std::string& name, size_t least, size_t most,
           const std::function<void(Options&)>& add_own_options) {
  Options options(name);
  options.positional("OPERANDS", "", words);
  if (add_own_options) add_own_options(options);
  add_backend_options(options, cluster);
  options.parse(arguments);
  if (words.size() < least || words.size() > most) {
    refuse("usage: bsp-run {} {}", name, subcommand_named(name)->operands);
  }
  const bool says_local = cluster.backend.empty() && std::ranges::count(arguments, "--on") > 0;
  const auto record =
      words.empty() || says_local ? std::nullopt : SubmissionRecord::recall(words[0]);
  if (record && (cluster.backend.empty() || cluster.backend == record->backend)) {
    cluster.backend = record->backend;
    cluster.settings = overlaid(record->settings, cluster.settings);
  }
  check_backend_options(cluster);
}

ClusterJob Call::cluster_job() const {
  return {backend_named(cluster.backend), cluster.settings, words.at(0)};
}

NamedJob::NamedJob(const std::string& name, bool holds) : folder(name) {
  const FileLock all = JobFolder::lock_all();
  if (!folder.has(runtime::kSpecFile)) {
    refuse("there is no job {}; `bsp-run status` lists yours", name);
  }
  lock = folder.lock(FileLock::Wait::kNo);
  running = !lock;
  if (!holds) lock.reset();
}

std::string NamedJob::state() const {
  if (is_running()) return "running";
  return runtime::outcome_name(folder.outcome().value_or(Outcome{Status::kUnavailable}).status);
}

void NamedJob::ask(const std::function<coord::Task<>(RunClient&)>& question) const {
  constexpr Duration kConnectLimit = 10s;
  io::UvLoop loop;
  std::optional<EmbeddedZooKeeper> embedded;
  std::optional<Child> server;
  if (!is_running() && folder.has(JobFolder::kEmbedded)) {
    embedded.emplace(folder.path(JobFolder::kEmbedded));
    folder.write(JobFolder::kEnsemble, embedded->address());
    server.emplace(loop, embedded->command(), Child::Handlers{.exited = [](int) {}});
  }
  RunClient client(loop, folder);
  if (embedded) client.run(embedded->await_database(loop));
  client.run(question(client), kConnectLimit);
}

}  // namespace bsp::deploy
