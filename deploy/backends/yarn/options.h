#pragma once

#include <map>
#include <string>
#include <vector>

#include "deploy/backends/cluster/scheduler.h"

namespace bsp::deploy::yarn {

// The options of --on yarn, checked and with their defaults.
struct Options {
  static std::vector<Backend::Option> declared();
  // Throws Error with Status::kBadInput.
  static Options parse(const BackendSettings& settings);

  std::string queue;
  std::string folder;   // A URL.
  std::string tarball;  // A path or a URL. Empty: this very bsp-run, packed.
  std::map<std::string, std::string> properties;
  std::map<std::string, std::string> environment;
};

}  // namespace bsp::deploy::yarn
