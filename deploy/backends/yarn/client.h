// The user's `yarn` command. Each call starts a JVM. Those that wait throw Error.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "deploy/process/tool.h"

namespace bsp::deploy::yarn {

// The client itself keeps trying to reach a ResourceManager for a quarter of an hour.
inline constexpr Duration kCallLimit = 120s;

struct Application {
  bool is_waiting() const { return state != "RUNNING" && !has_ended(); }
  bool has_ended() const { return state == "FINISHED" || state == "FAILED" || state == "KILLED"; }

  std::string id;
  std::string queue;
  std::string state;
  std::string final_state;
};
// By the name of the service.
using Applications = std::map<std::string, Application>;

std::vector<std::string> list_command();
Applications parse_list(std::string_view output);
// The line of a failed call's log that says what is wrong.
std::string error_line(const ToolResult& result);

Applications list_applications();
// What YARN has to say about an application's state, which may be nothing.
std::string diagnostics(const std::string& application_id);
// Those that are to have containers, but have none that runs. None if the service does not say.
std::optional<std::vector<std::string>> idle_components(const std::string& name);
void launch_service(const std::string& name, const std::string& yarnfile);
void flex_service(const std::string& name, const std::string& component, uint32_t containers);
// One that has ended keeps its final state. A failure is left for the next listing to show.
void kill_application(const std::string& application_id);
// Absence is no error.
void destroy_service(const std::string& name);

}  // namespace bsp::deploy::yarn
