#include "deploy/backends/yarn/yarnfile.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

namespace bsp::deploy::yarn {
namespace {

using Json = nlohmann::ordered_json;

// With the rest of the name, within a label of DNS.
constexpr size_t kMostOfJobName = 40;
// YARN unpacks the tarball into lib/, and the tarball has one folder.
constexpr char kInYarn[] = "lib/*/lib/bsp-run/in-yarn";
constexpr char kMostFailures[] = "yarn.service.container-failure-per-component.threshold";

// The script in-yarn undoes this.
std::string inert(const std::string& word) {
  constexpr std::string_view kPlain = "+,-./:=@_";
  if (word.empty()) return "%00";
  std::string text;
  for (const char c : word) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = std::isalnum(byte) || kPlain.find(c) != std::string_view::npos;
    text += is_plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return text;
}

std::string words_of(const Group& group, const Submission& submission,
                     const ServiceConfig& config) {
  // A container's own folder is on the node's disks for data, and goes when the container does.
  std::string words = fmt::format("{} --secret-file secret --scratch {}", group.role,
                                  inert(submission.scratch.empty() ? "." : submission.scratch));
  // YARN seldom sets a quota, so a process would otherwise take every core of its node.
  words += group.role == kSteward ? " --mailbox " + inert(config.mailbox) : " --threads 1";
  for (const std::string& argument : group.arguments) words += " " + inert(argument);
  return words;
}

Json component(const Group& group, const std::string& words) {
  constexpr uint64_t kMiB = uint64_t{1} << 20;
  return {{"name", group.role},
          {"number_of_containers", group.count},
          {"launch_command", fmt::format("{} {}", kInYarn, words)},
          {"restart_policy", "ON_FAILURE"},
          {"resource",
           {{"cpus", std::max(group.cores, 1U)},
            {"memory", std::to_string((group.memory + kMiB - 1) / kMiB)}}}};
}

// A component that YARN restarts can only ever succeed, and one that it does not restart fails
// with its container. So the steward is restarted until it has seen the job end, and only then does
// `verdict` run its command once more, whose status becomes the application's.
void add_steward(Json& components, const Group& group, const std::string& words) {
  Json steward = component(group, words);
  // Never ready, since `verdict` starts once the steward is ready or has finished.
  steward["readiness_check"] = {{"type", "HTTP"}, {"properties", {{"url", "file:/never-ready"}}}};
  // Nothing else ends a job whose steward cannot run.
  steward["configuration"]["properties"][kMostFailures] = "10";
  components.push_back(steward);

  Json verdict = component(group, "--keep-status " + words);
  verdict["name"] = "verdict";
  verdict["restart_policy"] = "NEVER";
  verdict["dependencies"] = {kSteward};
  verdict["configuration"]["properties"]["yarn.service.container-state-report-as-service-state"] =
      "true";
  components.push_back(verdict);
}

Json properties(const ServiceConfig& config) {
  Json all{// A new container at once, in place of retries that are 30 s apart.
           {"yarn.service.container-failure.retry.max", "0"},
           // The job itself gives up when losses stop its progress.
           {kMostFailures, "200"},
           {"yarn.service.node-blacklist.threshold", "20"},
           {"yarn.service.failure-count-reset.window", "600"},
           {"yarn.service.am-restart.max-attempts", "5"},
           {"yarn.service.am-failure.validity-interval-ms", "3600000"},
           {"yarn.service.readiness-check-interval.seconds", "3"}};
  for (const auto& [name, value] : config.properties) all[name] = value;
  return all;
}

Json file(const char* name, const std::string& path) {
  return {{"type", "STATIC"}, {"src_file", path}, {"dest_file", name}};
}

}  // namespace

std::string service_name(const std::string& job, const std::string& id) {
  std::string name = job.substr(0, kMostOfJobName);
  std::ranges::transform(name, name.begin(), [](unsigned char c) {
    return static_cast<char>(std::isalnum(c) ? std::tolower(c) : '-');
  });
  return fmt::format("bsp-{}-{}", name, id);
}

std::string render_yarnfile(const Submission& submission, const ServiceConfig& config) {
  Json service{{"name", service_name(submission.job, submission.id)}, {"version", "1"}};
  if (!config.queue.empty()) service["queue"] = config.queue;
  service["artifact"] = {{"type", "TARBALL"}, {"id", config.tarball}};
  service["configuration"] = {
      {"properties", properties(config)},
      {"files", {file("secret", config.secret), file("environment", config.environment)}}};
  for (const Group& group : submission.groups) {
    const std::string words = words_of(group, submission, config);
    if (group.role == kSteward) {
      add_steward(service["components"], group, words);
    } else {
      service["components"].push_back(component(group, words));
    }
  }
  return service.dump(2, ' ', /*ensure_ascii=*/true) + "\n";
}

}  // namespace bsp::deploy::yarn
