#pragma once

#include <string>
#include <vector>

#include "deploy/process/tool.h"

namespace bsp::deploy {

// The user's kubectl, on one context and namespace. Empty ones are the user's defaults.
struct Kubectl {
  using Words = std::vector<std::string>;

  Words command(const Words& words) const;
  ToolResult attempt(const Words& words, std::string_view input = "", Duration limit = 60s) const;
  // Returns its output. Throws Error with what it has said.
  std::string run(const Words& words, std::string_view input = "", Duration limit = 60s) const;

  std::string context;
  std::string name_space;
};

// The line of kubectl's standard error that says what is wrong.
std::string error_line(const ToolResult& result);
[[noreturn]] void throw_failure(const ToolResult& result);

}  // namespace bsp::deploy
