#include "deploy/process/tool.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>

#include "io/storage/storage.h"

namespace bsp::deploy {

Tool::Tool(io::UvLoop& loop, const std::vector<std::string>& words, std::string_view input,
           std::optional<Duration> limit, Handlers handlers)
    : program_(words.front()),
      handlers_(std::move(handlers)),
      input_(memory_file(input)),
      errors_(memory_file("")) {
  if (!handlers_.output) handlers_.output = [this](std::string_view bytes) { output_ += bytes; };
  child_.emplace(loop,
                 Command{.program = program_,
                         .arguments = words,
                         .log = errors_.path(),
                         .input = input_.path(),
                         .output_to_socket = true},
                 Child::Handlers{handlers_.output, [this](int status) { on_exit(status); }});
  if (!limit) return;
  overdue_ = loop.timer([this, seconds = to_seconds(*limit)] {
    child_.reset();
    finish({.errors = fmt::format("{} has not answered for {} s", program_, seconds)});
  });
  overdue_->start(*limit);
}

void Tool::on_exit(int wait_status) {
  std::string errors = io::local_storage().read_all(errors_.path()).value_or("");
  errors.erase(errors.find_last_not_of(" \n") + 1);
  const bool is_missing = errors.empty() && wait_status == W_EXITCODE(Child::kCannotExecute, 0);
  if (errors.empty()) errors = program_ + " " + describe_exit(wait_status);
  finish({.ok = wait_status == 0, .errors = std::move(errors), .is_missing = is_missing});
}

void Tool::finish(ToolResult result) {
  overdue_.reset();
  result.output = std::move(output_);
  std::exchange(handlers_.exited, nullptr)(std::move(result));
}

ToolResult run_tool(const std::vector<std::string>& words, std::string_view input, Duration limit) {
  io::UvLoop loop;
  ToolResult result;
  const auto exited = [&](ToolResult ended) {
    result = std::move(ended);
    loop.stop();
  };
  const Tool tool(loop, words, input, limit, {exited});
  loop.run();
  return result;
}

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases,
                             [text](auto phrase) { return text.find(phrase) != text.npos; });
}

}  // namespace bsp::deploy
