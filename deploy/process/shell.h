// Words and variables, as the user's shell has them.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace bsp::deploy {

using Variable = std::pair<std::string, std::string>;

// The text as one word of a command that the user may paste into a shell.
std::string shell_word(std::string_view text);

// The value of --env: NAME=VALUE, or the NAME of a variable here. Throws Error.
Variable parse_variable(const std::string& text);
// The value of an option that must have that `form`, such as NAME=VALUE. Throws Error.
Variable parse_pair(const std::string& option, const std::string& text, const char* form);

std::string user_name();

}  // namespace bsp::deploy
