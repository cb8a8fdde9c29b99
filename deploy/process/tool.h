// Running a cluster's own client, such as kubectl. No shell sees the words.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "deploy/process/child.h"

namespace bsp::deploy {

struct ToolResult {
  bool ok = false;
  std::string output;  // Of run_tool() only.
  std::string errors;  // Its standard error, or else how it has ended.
};

// A program whose standard output is heard as it comes. It dies with this object or the launcher.
class Tool {
 public:
  struct Handlers {
    std::function<void(std::string_view bytes)> said;
    std::function<void(ToolResult)> exited;  // It may destroy the tool.
  };

  Tool(io::UvLoop& loop, const std::vector<std::string>& words, std::string_view input,
       Handlers handlers);

 private:
  io::Descriptor input_;
  io::Descriptor errors_;
  std::optional<Child> child_;
};

// Waits for the program, and kills it after `limit`.
ToolResult run_tool(const std::vector<std::string>& words, std::string_view input, Duration limit);

}  // namespace bsp::deploy
