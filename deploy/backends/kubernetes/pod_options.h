#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "deploy/backends/cluster/scheduler.h"

namespace bsp::deploy {

std::vector<Backend::Option> kubernetes_options();

// The last value of that option, or else empty.
std::string value_of(const BackendSettings& settings, const std::string& name);

// Adds what the user has asked for to a pod's spec and its container. Throws Error for a bad value.
void apply_pod_options(const BackendSettings& settings, nlohmann::json& pod,
                       nlohmann::json& container);

}  // namespace bsp::deploy
