#include "deploy/process/shell.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "io/base/error.h"

namespace bsp::deploy {

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

Variable parse_variable(const std::string& text) {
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

Variable parse_pair(const std::string& option, const std::string& text, const char* form) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos)
    refuse("--{}: '{}' is not {}", option, text, form);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

std::string user_name() {
  const passwd* entry = getpwuid(geteuid());
  return entry != nullptr ? entry->pw_name : std::to_string(geteuid());
}

}  // namespace bsp::deploy
