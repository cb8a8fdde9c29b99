#include "deploy/backends/kubernetes/manifest.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "deploy/process/program.h"
#include "deploy/process/shell.h"
#include "io/net/secret.h"

namespace bsp::deploy {
namespace {

// Kubernetes would put the value of a variable in the place of $(NAME).
std::string unexpanded(const std::string& text) {
  std::string doubled;
  for (const char c : text) doubled.append(c == '$' ? 2 : 1, c);
  return doubled;
}

using Json = nlohmann::json;

// With "bsp-", a role, a submission and an index, a pod's host name must fit in 63 characters.
constexpr size_t kLongestLabel = 32;
constexpr char kSecretFolder[] = "/run/bsp/secret";
constexpr char kDefaultScratch[] = "/scratch";
constexpr int kAskedToLeave = 75;
// The steward ends a job that makes no progress long before this. It only stops what it cannot see.
constexpr int kMostCrashes = 50;
constexpr int kMostStewardCrashes = 10;

std::string mebibytes(uint64_t bytes) { return fmt::format("{}Mi", (bytes + (1 << 20) - 1) >> 20); }

Json labels_of(const Submission& submission, const std::string& role) {
  return {{"app.kubernetes.io/managed-by", "bsp-run"},
          {kJobLabel, job_label(submission.job)},
          {kSubmissionLabel, submission.id},
          {kRoleLabel, role}};
}

Json container_of(const Group& group, const std::string& scratch) {
  Json arguments{group.role,  "--secret-file",     fmt::format("{}/secret", kSecretFolder),
                 "--scratch", unexpanded(scratch), "--host",
                 "$(POD_IP)"};
  if (group.role == kSteward) arguments.insert(arguments.end(), {"--mailbox", kMailboxPath});
  for (const std::string& word : group.arguments) arguments.push_back(unexpanded(word));
  const Json pod_ip{{"fieldRef", {{"fieldPath", "status.podIP"}}}};
  const std::string memory = mebibytes(group.memory);
  // No limit on the CPU: throttling would hold up heartbeats.
  const std::string cpu = group.cores > 0 ? std::to_string(group.cores) : "100m";
  return {{"name", kContainer},
          {"command", Json::array({"bsp-run"})},
          {"args", arguments},
          {"env",
           {{{"name", "POD_IP"}, {"valueFrom", pod_ip}},
            {{"name", "TMPDIR"}, {"value", unexpanded(scratch)}},
            {{"name", "GLIBC_TUNABLES"}, {"value", kTunables}}}},
          {"resources",
           {{"requests", {{"cpu", cpu}, {"memory", memory}}}, {"limits", {{"memory", memory}}}}},
          {"securityContext",
           {{"allowPrivilegeEscalation", false},
            {"readOnlyRootFilesystem", true},
            {"capabilities", {{"drop", Json::array({"ALL"})}}}}},
          {"terminationMessagePolicy", "FallbackToLogsOnError"}};
}

Json spread_over_nodes(const Json& labels) {
  const Json term{{"topologyKey", "kubernetes.io/hostname"},
                  {"labelSelector", {{"matchLabels", labels}}}};
  const Json preference{{"weight", 100}, {"podAffinityTerm", term}};
  return {{"podAntiAffinity",
           {{"preferredDuringSchedulingIgnoredDuringExecution", Json::array({preference})}}}};
}

Json pod_of(const Submission& submission, const Group& group, const BackendSettings& settings) {
  const std::string scratch = submission.scratch.empty() ? kDefaultScratch : submission.scratch;
  Json container = container_of(group, scratch);
  Json pod{{"restartPolicy", "Never"},
           {"enableServiceLinks", false},
           {"automountServiceAccountToken", false},
           {"securityContext",
            {{"runAsNonRoot", true}, {"seccompProfile", {{"type", "RuntimeDefault"}}}}}};
  if (group.role == kMaster) pod["affinity"] = spread_over_nodes(labels_of(submission, kMaster));
  const auto mount = [&](const char* name, const std::string& path, const char* kind, Json source) {
    pod["volumes"].push_back({{"name", name}, {kind, std::move(source)}});
    container["volumeMounts"].push_back({{"name", name}, {"mountPath", path}});
  };
  mount("secret", kSecretFolder, "secret", {{"secretName", secret_name(submission.job)}});
  if (group.role == kSteward) mount("mailbox", kMailboxPath, "emptyDir", Json::object());
  apply_pod_options(settings, pod, container);

  const bool is_on_claim = std::ranges::any_of(container["volumeMounts"], [&](const Json& each) {
    return (scratch + "/").starts_with(each.value("mountPath", "") + "/");
  });
  if (!is_on_claim) mount("scratch", scratch, "emptyDir", Json::object());
  if (!is_on_claim && group.scratch_size > 0)
    container["resources"]["requests"]["ephemeral-storage"] = mebibytes(group.scratch_size);
  pod["containers"] = Json::array({container});
  return pod;
}

// The first rule that matches counts. Those that have seen the job end fail their own index only:
// to fail the Job would delete the pods that are still leaving, and their logs with them.
Json failure_policy(const char* when_over) {
  const auto on_exit = [](const char* action, const Json& codes) -> Json {
    return {{"action", action}, {"onExitCodes", {{"operator", "In"}, {"values", codes}}}};
  };
  const Json disruption{{"type", "DisruptionTarget"}, {"status", "True"}};
  // From 126 to 128, the program could not be run at all.
  return {{"rules",
           {on_exit(when_over, {1, 2, 3, 4, 126, 127, 128}),
            {{"action", "Ignore"}, {"onPodConditions", Json::array({disruption})}},
            on_exit("Ignore", Json::array({kAskedToLeave}))}}};
}

// Takes what follows the first `mark` off the text.
std::optional<std::string> split_off(std::string& text, char mark) {
  const size_t at = text.find(mark);
  if (at == std::string::npos) return std::nullopt;
  std::string rest = text.substr(at + 1);
  text.resize(at);
  return rest;
}

void add_volume(const std::string& value, Json& pod, Json& container) {
  std::string claim = value;
  std::string path = split_off(claim, ':').value_or("");
  const auto mode = split_off(path, ':');
  if (claim.empty() || !path.starts_with('/') || mode.value_or("ro") != "ro")
    refuse("--volume: '{}' is not CLAIM:/PATH[:ro]", value);
  // A pod that names one claim in two volumes never starts.
  Json& volumes = pod["volumes"];
  const Json source{{"claimName", claim}};
  const auto known = std::ranges::find_if(volumes, [&](const Json& each) {
    return each.value("persistentVolumeClaim", Json()) == source;
  });
  const std::string name =
      known != volumes.end() ? known->value("name", "") : fmt::format("claim-{}", volumes.size());
  if (known == volumes.end())
    volumes.push_back({{"name", name}, {"persistentVolumeClaim", source}});
  container["volumeMounts"].push_back(
      {{"name", name}, {"mountPath", path}, {"readOnly", mode.has_value()}});
}

Json toleration_of(const std::string& value) {
  std::string key = value;
  const auto effect = split_off(key, ':');
  const auto wanted = split_off(key, '=');
  if (key.empty()) refuse("--toleration: '{}' is not KEY[=VALUE][:EFFECT]", value);
  Json toleration{{"key", key}, {"operator", wanted ? "Equal" : "Exists"}};
  if (wanted) toleration["value"] = *wanted;
  if (effect) toleration["effect"] = *effect;
  return toleration;
}

}  // namespace

std::string job_label(const std::string& job) {
  std::string label = job.substr(0, kLongestLabel);
  std::ranges::transform(label, label.begin(), [](unsigned char c) {
    return static_cast<char>(std::isalnum(c) != 0 ? std::tolower(c) : '-');
  });
  if (label == job && !label.starts_with('-') && !label.ends_with('-')) return label;
  label.erase(0, label.find_first_not_of('-'));
  const std::string hash = io::to_hex(io::digest(job).substr(0, 4));
  return label.empty() ? hash : label.substr(0, kLongestLabel - hash.size() - 1) + "-" + hash;
}

std::string secret_name(const std::string& job) { return "bsp-" + job_label(job); }

std::string job_name(const std::string& job, const std::string& id, const std::string& role) {
  return fmt::format("bsp-{}-{}{}", job_label(job), role, role == kSteward ? "" : "-" + id);
}

// A Job that wants no completions is complete.
Json size_of_job(uint32_t count) {
  if (count == 0) return {{"parallelism", 0}};
  return {{"parallelism", count}, {"completions", count}};
}

Json job_manifest(const Submission& submission, const Group& group,
                  const BackendSettings& settings) {
  const Json labels = labels_of(submission, group.role);
  Json metadata{{"name", job_name(submission.job, submission.id, group.role)}, {"labels", labels}};
  if (settings.contains("namespace")) metadata["namespace"] = value_of(settings, "namespace");
  Json spec{{"template",
             {{"metadata", {{"labels", labels}}}, {"spec", pod_of(submission, group, settings)}}}};
  if (group.role == kSteward) {
    metadata["annotations"][kRecordAnnotation] = submission.record;
    spec["backoffLimit"] = kMostStewardCrashes;
    spec["podFailurePolicy"] = failure_policy("FailJob");
  } else {
    // Indexed, so that the delay before a pod is replaced grows with its own losses alone.
    spec["completionMode"] = "Indexed";
    spec["completions"] = 1;
    spec.update(size_of_job(group.count));
    spec["backoffLimitPerIndex"] = kMostCrashes;
    spec["podFailurePolicy"] = failure_policy("FailIndex");
    spec["successPolicy"]["rules"].push_back({{"succeededCount", 1}});
  }
  return {{"apiVersion", "batch/v1"}, {"kind", "Job"}, {"metadata", metadata}, {"spec", spec}};
}

std::vector<Backend::Option> kubernetes_options() {
  return {
      {"image", "NAME", "An image that has bsp-run (required)"},
      {"namespace", "NAME", "Default: kubectl's"},
      {"context", "NAME", "Default: kubectl's"},
      {"service-account", "NAME", "For the pods, which need no rights in Kubernetes"},
      {"volume", "CLAIM:/PATH[:ro]", "Mount a PersistentVolumeClaim; may repeat", true},
      {"env", "NAME=VALUE", "Set a variable; may repeat", true},
      {"env-from", "SECRET", "Set a variable for each key of a Secret; may repeat", true},
      {"toleration", "KEY[=VALUE][:EFFECT]", "Tolerate a taint; may repeat", true},
      {"node-selector", "KEY=VALUE", "Run only on nodes with this label; may repeat", true},
      {"pod-patch", "FILE", "Merge this YAML into every pod's template"},
  };
}

std::string value_of(const BackendSettings& settings, const std::string& name) {
  const auto [first, end] = settings.equal_range(name);
  return first == end ? "" : std::prev(end)->second;
}

void apply_pod_options(const BackendSettings& settings, Json& pod, Json& container) {
  for (const auto& [name, value] : settings) {
    if (name == "image") container["image"] = value;
    if (name == "service-account") pod["serviceAccountName"] = value;
    if (name == "volume") add_volume(value, pod, container);
    if (name == "env-from") container["envFrom"].push_back({{"secretRef", {{"name", value}}}});
    if (name == "toleration") pod["tolerations"].push_back(toleration_of(value));
    if (name == "node-selector") {
      const auto [key, label] = parse_pair(name, value, "KEY=VALUE");
      pod["nodeSelector"][key] = label;
    }
    if (name == "env") {
      const auto [variable, text] = parse_pair(name, value, "NAME=VALUE");
      container["env"].push_back({{"name", variable}, {"value", unexpanded(text)}});
    }
  }
}

}  // namespace bsp::deploy
