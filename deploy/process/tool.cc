#include "deploy/process/tool.h"

#include <fmt/core.h>

#include "deploy/process/memory_file.h"
#include "io/storage/storage.h"

namespace bsp::deploy {

Tool::Tool(io::UvLoop& loop, const std::vector<std::string>& words, std::string_view input,
           Handlers handlers)
    : input_(memory_file(input)), errors_(memory_file("")) {
  const auto exited = [this, program = words.front(),
                       report = std::move(handlers.exited)](int wait_status) {
    std::string errors = io::local_storage().read_all(errors_.path()).value_or("");
    errors.erase(errors.find_last_not_of(" \n") + 1);
    if (errors.empty()) errors = program + " " + describe_exit(wait_status);
    report({.ok = wait_status == 0, .errors = std::move(errors)});
  };
  child_.emplace(loop,
                 Command{.program = words.front(),
                         .arguments = words,
                         .log = errors_.path(),
                         .input = input_.path(),
                         .output_is_heard = true},
                 Child::Handlers{std::move(handlers.said), exited});
}

ToolResult run_tool(const std::vector<std::string>& words, std::string_view input, Duration limit) {
  io::UvLoop loop;
  std::string output;
  ToolResult result{
      .errors = fmt::format("{} has not answered for {} s", words.front(), to_seconds(limit))};
  const auto exited = [&](ToolResult ended) {
    result = std::move(ended);
    loop.stop();
  };
  const Tool tool(loop, words, input, {[&](std::string_view bytes) { output += bytes; }, exited});
  const auto overdue = loop.timer([&] { loop.stop(); });
  overdue->start(limit);
  loop.run();
  result.output = std::move(output);
  return result;
}

}  // namespace bsp::deploy
