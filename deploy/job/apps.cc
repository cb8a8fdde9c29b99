#include "deploy/job/apps.h"

#include "deploy/job/option_values.h"
#include "io/base/error.h"
#include "io/base/installation.h"
#include "runtime/plugin/plugin.h"

namespace bsp::deploy {

std::map<std::string, std::string> bundled_apps() {
  return runtime::list_app_sources(io::installation_folder() + "/lib/bsp");
}

std::string bundled_app(const std::string& name) {
  const auto apps = bundled_apps();
  if (apps.contains(name)) return apps.at(name);
  std::string names;
  for (const auto& [known, path] : apps) names += (names.empty() ? "" : ", ") + known;
  refuse("there is no app or command '{}'; the apps are {}; see `bsp-run --help`", name, names);
}

bool names_a_file(const std::string& app) {
  return app.find('/') != std::string::npos || runtime::has_app_source_extension(app);
}

runtime::Plugin load_app(const std::string& app) {
  return runtime::Plugin::load(names_a_file(app) ? parse_path(app) : bundled_app(app));
}

}  // namespace bsp::deploy
