#include "deploy/job/apps.h"

#include <fmt/core.h>

#include "deploy/job/option_values.h"
#include "io/base/error.h"
#include "io/base/installation.h"
#include "io/storage/storage.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

std::map<std::string, std::string> bundled_apps() {
  const std::string folder = io::installation_folder() + "/lib/bsp";
  std::map<std::string, std::string> apps;
  for (const io::FileInfo& file : io::local_storage().list(folder)) {
    if (!file.name.starts_with("lib") || !file.name.ends_with(".so")) continue;
    apps[file.name.substr(3, file.name.size() - 6)] = folder + "/" + file.name;
  }
  return apps;
}

std::string bundled_app(const std::string& name) {
  const auto apps = bundled_apps();
  if (apps.contains(name)) return apps.at(name);
  std::string names;
  for (const auto& [known, path] : apps) names += (names.empty() ? "" : ", ") + known;
  refuse("there is no app or command '{}'; the apps are {}; see `bsp-run --help`", name, names);
}

bool names_a_file(const std::string& app) {
  return app.find('/') != std::string::npos || app.ends_with(".so");
}

runtime::Plugin load_app(const std::string& app) {
  return runtime::Plugin::load(names_a_file(app) ? parse_path(app) : bundled_app(app));
}

}  // namespace bsp::deploy
