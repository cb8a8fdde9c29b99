#include "deploy/process/environment.h"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "io/base/error.h"

namespace bsp::deploy {

std::pair<std::string, std::string> parse_variable(const std::string& text) {
  const size_t equals = text.find('=');
  const std::string name = text.substr(0, equals);
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) ||
      !std::ranges::all_of(name, is_plain)) {
    refuse("--env: '{}' is not the name of a variable", name);
  }
  if (equals != std::string::npos) return {name, text.substr(equals + 1)};
  if (const char* own = std::getenv(name.c_str())) return {name, own};
  refuse("--env: {0} is not set here; write {0}=VALUE", name);
}

std::string user_name() {
  const passwd* entry = getpwuid(geteuid());
  return entry != nullptr ? entry->pw_name : std::to_string(geteuid());
}

}  // namespace bsp::deploy
