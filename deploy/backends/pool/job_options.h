// The options that go with --on pool.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "deploy/backends/pool/registry.h"
#include "deploy/job/backend.h"

namespace bsp::deploy::pool {

struct JobOptions {
  // `secret_file` is --secret-file, which stands in for --pool-secret. Throws Error.
  static JobOptions parse(const BackendSettings& settings, const std::string& zk,
                          const std::string& secret_file);

  Access access;
  std::string user;
  int32_t priority = 0;
  std::vector<std::string> labels;
  std::map<std::string, std::string> environment;
  Duration queue_timeout = 24h;
};

// Both throw std::invalid_argument.
std::string parse_name(const std::string& text);
std::string parse_label(const std::string& text);

}  // namespace bsp::deploy::pool
