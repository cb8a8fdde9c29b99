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
  std::string output;
  std::string errors;       // Its standard error, or else how it has ended.
  bool is_missing = false;  // There is no such program.
};

// A running program. It dies with this object or the launcher.
class Tool {
 public:
  struct Handlers {
    std::function<void(ToolResult)> exited;  // It may destroy the tool.
    // Optional. It gets the standard output as that comes, and the result then has none.
    std::function<void(std::string_view bytes)> output;
  };

  // The program is killed after `limit`.
  Tool(io::UvLoop& loop, const std::vector<std::string>& words, std::string_view input,
       std::optional<Duration> limit, Handlers handlers);

 private:
  void on_exit(int wait_status);
  void finish(ToolResult result);

  std::string program_;
  Handlers handlers_;
  io::Descriptor input_;
  io::Descriptor errors_;
  std::string output_;
  std::optional<Child> child_;
  std::unique_ptr<io::Timer> overdue_;
};

// Blocks until the program has ended.
ToolResult run_tool(const std::vector<std::string>& words, std::string_view input, Duration limit);

// A cluster's client tells the kind of a failure only in its message.
bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases);

}  // namespace bsp::deploy
