#include "deploy/backends/yarn/client.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "io/base/error.h"
#include "io/base/temporary_folder.h"
#include "io/storage/storage.h"

namespace bsp::deploy::yarn {
namespace {

constexpr size_t kLongestQuote = 600;

std::string trimmed(const std::string& text) {
  const size_t begin = text.find_first_not_of(" \t\r\n");
  if (begin == std::string::npos) return "";
  return text.substr(begin, text.find_last_not_of(" \t\r\n") + 1 - begin);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(trimmed(part));
  return parts;
}

[[noreturn]] void fail(std::string_view what, const ToolResult& result) {
  const std::string cause = error_line(result);
  // Neither the queue nor the size of a container is checked before this, and waiting mends
  // neither.
  const bool is_refusal =
      mentions(cause, {"unknown queue", "non-leaf queue", "does not have permission",
                       "is larger than configured max"});
  throw Error(is_refusal ? Status::kBadInput : Status::kUnavailable,
              fmt::format("YARN could not {}: {}", what, cause));
}

std::string call(std::string_view what, const std::vector<std::string>& words) {
  const ToolResult result = run_tool(words, "", kCallLimit);
  if (!result.ok) fail(what, result);
  return result.output;
}

}  // namespace

std::vector<std::string> list_command() {
  return {"yarn", "app", "-list", "-appTypes", "yarn-service", "-appStates", "ALL"};
}

Applications parse_list(std::string_view output) {
  Applications found;
  for (const std::string& line : split(output, '\n')) {
    // Id, name, type, user, queue, state, final state, and more.
    const std::vector<std::string> cells = split(line, '\t');
    if (cells.size() >= 7 && cells[0].starts_with("application_"))
      found[cells[1]] = {cells[0], cells[4], cells[5], cells[6]};
  }
  return found;
}

// The first error, or else the last line that is no part of a stack trace.
std::string error_line(const ToolResult& result) {
  std::string error;
  for (const std::string& line : split(result.output + "\n" + result.errors, '\n')) {
    if (line.empty() || line.starts_with("at ") || line.starts_with("... ")) continue;
    error = line;
    if (const size_t level = line.find("ERROR "); level != std::string::npos) {
      const size_t logger_end = line.find(": ", level);
      error = line.substr(logger_end == std::string::npos ? level : logger_end + 2);
      if (!error.ends_with(':')) break;
    } else if (mentions(line, {"Exception"}) && !mentions(line, {"INFO ", "WARN "})) {
      break;
    }
  }
  if (mentions(error, {"Error 404", "unavailable or disabled"}) || error.starts_with('<'))
    return "it runs no services; its yarn-site.xml needs yarn.webapp.api-service.enable";
  return error.substr(0, kLongestQuote);
}

Applications list_applications() {
  return parse_list(call("list its applications", list_command()));
}

std::string diagnostics(const std::string& application_id) {
  constexpr std::string_view kField = "\tDiagnostics : ";
  const std::string report =
      run_tool({"yarn", "app", "-status", application_id}, "", kCallLimit).output;
  const size_t field = report.find(kField);
  if (field == std::string::npos) return "";
  const size_t begin = field + kField.size();
  const size_t end = report.find("\tUnmanaged Application", begin);
  return trimmed(report.substr(begin, std::min(end - begin, kLongestQuote)));
}

std::optional<std::vector<std::string>> idle_components(const std::string& name) {
  const ToolResult result = run_tool({"yarn", "app", "-status", name}, "", kCallLimit);
  const auto is_running = [](const nlohmann::json& container) {
    const std::string state = container.value("state", "");
    return state == "READY" || state == "RUNNING_BUT_UNREADY";
  };
  // Among lines of its log.
  for (const std::string& line : split(result.output, '\n')) {
    const auto service = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!service.is_object() || !service.contains("components")) continue;
    std::vector<std::string> names;
    for (const auto& component : service["components"]) {
      if (component.value("number_of_containers", 0) > 0 &&
          std::ranges::none_of(component.value("containers", nlohmann::json::array()),
                               is_running)) {
        names.push_back(component.value("name", ""));
      }
    }
    return names;
  }
  return std::nullopt;
}

void launch_service(const std::string& name, const std::string& yarnfile) {
  const io::TemporaryFolder folder;
  const std::string path = folder.path() + "/Yarnfile";
  io::local_storage().write_all(path, yarnfile);
  call("start the job", {"yarn", "app", "-launch", name, path});
}

void flex_service(const std::string& name, const std::string& component, uint32_t containers) {
  call("resize the job",
       {"yarn", "app", "-flex", name, "-component", component, std::to_string(containers)});
}

void kill_application(const std::string& application_id) {
  run_tool({"yarn", "app", "-kill", application_id}, "", kCallLimit);
}

void destroy_service(const std::string& name) {
  const ToolResult result = run_tool({"yarn", "app", "-destroy", name}, "", kCallLimit);
  if (result.ok) return;
  const std::string cause = error_line(result);
  if (!mentions(cause, {"doesn't exist", "does not exist"})) fail("remove the job", result);
}

}  // namespace bsp::deploy::yarn
