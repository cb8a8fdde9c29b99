#include <filesystem>

#include "deploy/backends/pool/agent.h"
#include "deploy/backends/pool/backend.h"
#include "deploy/cli/command_line.h"
#include "deploy/cli/commands.h"

namespace bsp::deploy {
namespace {

constexpr size_t kMostLabels = 64;

void add_pool_options(Options& options, pool::AgentOptions& agent) {
  options.group("The pool");
  options.text("zk", "HOSTS[/CHROOT]", "ZooKeeper (required)", agent.access.zk)->required();
  options
      .path("secret-file", "FILE", "The pool's secret; its holders can run code here (required)",
            agent.access.secret_file)
      ->required();
  options.add("pool", "NAME", "The pool to join (default: default)",
              [&](const std::string& value) { agent.access.name = pool::parse_name(value); });
  options.add("policy", "fifo|round-robin|priority",
              "Whose reservation is next (default round-robin, between users)",
              [&](const std::string& value) {
                agent.policy = parse_choice(value, {"fifo", "round-robin", "priority"});
              });
  options.time("grace", "For an evicted worker to hand its work over (default 3s)", {},
               [&](Duration time) { agent.grace = time; });
  options.time("lapse-after", "Silence after which a job counts as dead (default 10s)", 100ms,
               [&](Duration time) { agent.lapse_after = time; });
  options.path("events", "FILE", "Append the audit log here too, as JSON", agent.events);
}

void add_machine_options(Options& options, pool::AgentOptions& agent) {
  options.group("This machine");
  options.count("cores", "Cores to offer (default: all that it may use)", 1, pool::kMostSlots,
                agent.cores);
  options.add("memory", "SIZE", "Memory to offer (default: all that it may use)",
              [&](const std::string& value) { agent.memory = parse_size(value, 1 << 20); });
  options.count("slots", "Equal shares of those (default: one for each core)", 1, pool::kMostSlots,
                agent.slots);
  options
      .add("label", "LABEL", "A word that jobs can ask for, such as ssd or zone=a; may repeat",
           [&](const std::string& value) {
             if (agent.labels.size() == kMostLabels)
               throw std::invalid_argument("an agent has at most " + std::to_string(kMostLabels));
             agent.labels.push_back(pool::parse_label(value));
           })
      ->take_all();
  options.path("scratch", "DIR", "Where workers spill (default $TMPDIR or /var/tmp)",
               agent.scratch);
  options.text("host", "ADDRESS", "IP address, name, interface or network at which others reach it",
               agent.host);
  options.add("ports", "A-B", "Ports to listen on: one, and one for each slot (default: any)",
              [&](const std::string& value) {
                std::tie(agent.first_port, agent.last_port) = parse_ports(value);
              });
}

}  // namespace

Outcome serve_pool(const Arguments& arguments) {
  pool::AgentOptions agent{.scratch = default_scratch()};
  Options options("pool");
  add_pool_options(options, agent);
  add_machine_options(options, agent);
  options.parse(arguments);
  if (!std::filesystem::is_directory(agent.scratch))
    refuse("--scratch: there is no folder " + agent.scratch);
  pool::run_agent(agent);
  return {};
}

}  // namespace bsp::deploy
