// `bsp-run new NAME`: a CMake project with a small app and its test.
#pragma once

#include <string>
#include <vector>

namespace bsp::deploy {

// Returns what to tell the user. Throws Error.
std::string new_app(const std::vector<std::string>& arguments);

}  // namespace bsp::deploy
