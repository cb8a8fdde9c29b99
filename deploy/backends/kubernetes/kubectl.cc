#include "deploy/backends/kubernetes/kubectl.h"

#include "io/base/error.h"

namespace bsp::deploy {

Kubectl::Words Kubectl::command(const Words& words) const {
  Words all{"kubectl"};
  if (!context.empty()) all.push_back("--context=" + context);
  if (!name_space.empty()) all.push_back("--namespace=" + name_space);
  all.insert(all.end(), words.begin(), words.end());
  return all;
}

ToolResult Kubectl::attempt(const Words& words, std::string_view input, Duration limit) const {
  return run_tool(command(words), input, limit);
}

std::string Kubectl::run(const Words& words, std::string_view input, Duration limit) const {
  ToolResult result = attempt(words, input, limit);
  if (!result.ok) throw_failure(result);
  return std::move(result.output);
}

// Warnings and the log of its retries come first.
std::string error_line(const ToolResult& result) {
  const std::string& text = result.errors;
  const size_t list = text.rfind(": \n");
  const size_t line = text.rfind('\n', list);
  return text.substr(line == std::string::npos ? 0 : line + 1);
}

void throw_failure(const ToolResult& result) {
  const std::string error = error_line(result);
  if (result.is_missing)
    throw Error(Status::kUnavailable, "--on kubernetes needs kubectl on the PATH");
  const bool is_refusal =
      mentions(error, {"(NotFound)", "(Forbidden)", "(BadRequest)", " is invalid", "(Invalid)"});
  throw Error(is_refusal ? Status::kBadInput : Status::kUnavailable, "kubectl: " + error);
}

}  // namespace bsp::deploy
