#include "deploy/backends/kubernetes/pod_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "deploy/backends/kubernetes/manifest.h"

namespace bsp::deploy {
namespace {

using Json = nlohmann::json;

[[noreturn]] void reject(const std::string& name, const std::string& value) {
  const std::vector<Backend::Option> options = kubernetes_options();
  const auto option = std::ranges::find(options, name, &Backend::Option::name);
  refuse("--{}: '{}' is not {}", name, value, option->value_name);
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
    reject("volume", value);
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
  if (key.empty()) reject("toleration", value);
  Json toleration{{"key", key}, {"operator", wanted ? "Equal" : "Exists"}};
  if (wanted) toleration["value"] = *wanted;
  if (effect) toleration["effect"] = *effect;
  return toleration;
}

std::pair<std::string, std::string> pair_of(const std::string& option, const std::string& value) {
  std::string name = value;
  const auto rest = split_off(name, '=');
  if (name.empty() || !rest) reject(option, value);
  return {name, *rest};
}

}  // namespace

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
      const auto [key, label] = pair_of(name, value);
      pod["nodeSelector"][key] = label;
    }
    if (name == "env") {
      const auto [variable, text] = pair_of(name, value);
      container["env"].push_back({{"name", variable}, {"value", unexpanded(text)}});
    }
  }
}

}  // namespace bsp::deploy
