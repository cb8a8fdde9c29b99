// A submission as a YARN service.
#pragma once

#include <map>
#include <string>

#include "deploy/backends/cluster/scheduler.h"

namespace bsp::deploy::yarn {

// What a Yarnfile needs besides the submission.
struct ServiceConfig {
  std::string queue;
  std::map<std::string, std::string> properties;  // Over our own.
  // Paths in the cluster's default file system.
  std::string tarball;
  std::string secret;
  std::string environment;
  std::string mailbox;  // A URL.
};

std::string service_name(const std::string& job, const std::string& id);

std::string render_yarnfile(const Submission& submission, const ServiceConfig& config);

}  // namespace bsp::deploy::yarn
