// What a launcher passes on of its own surroundings.
#pragma once

#include <string>
#include <utility>

namespace bsp::deploy {

// The value of --env: NAME=VALUE, or the NAME of a variable here. Throws Error.
std::pair<std::string, std::string> parse_variable(const std::string& text);

std::string user_name();

}  // namespace bsp::deploy
