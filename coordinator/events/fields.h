// How a struct declares its JSON form. json.cc writes and reads it from this one declaration.
#pragma once

#include <string>
#include <string_view>

// Lists the members that are fields, in order. Each is stored under the member's name. A bool is
// stored as 0 or 1, and a std::optional without a value is left out.
#define BSP_FIELDS(...)                             \
  template <class Visit>                            \
  void fields(const Visit& visit) {                 \
    visit(#__VA_ARGS__ __VA_OPT__(, ) __VA_ARGS__); \
  }

// The same for an event, whose name comes first.
#define BSP_EVENT(name, ...)                      \
  static constexpr std::string_view kName = name; \
  BSP_FIELDS(__VA_ARGS__)

namespace bsp::event {

// In a list of fields: those after it are left out while they are zero or empty.
struct IfSet {};
inline constexpr IfSet kIfSet;

// A member named `process` is stored as the fields `pid` and `host`. One with another name, such as
// `from`, is stored as `from_pid` and `from_host`.
struct ProcessId {
  int pid = 0;  // 0: none.
  std::string host;

  bool operator==(const ProcessId&) const = default;
  bool operator<(const ProcessId& other) const {
    return host != other.host ? host < other.host : pid < other.pid;
  }
  // Containers often share a pid, and a launcher names no host for its own children.
  bool is(const ProcessId& other) const {
    return pid == other.pid && (host == other.host || host.empty() || other.host.empty());
  }
};

}  // namespace bsp::event
