// From the word that names an app to its plugin.
#pragma once

#include <map>
#include <string>

namespace bsp::runtime {
class Plugin;
}

namespace bsp::deploy {

// Their paths, by name.
std::map<std::string, std::string> bundled_apps();
// The path of one. Throws Error.
std::string bundled_app(const std::string& name);

// False for the name of a bundled app.
bool names_a_file(const std::string& app);
runtime::Plugin load_app(const std::string& app);

}  // namespace bsp::deploy
