#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>

#include "coordinator/events/event.h"
#include "io/base/descriptor.h"

namespace bsp::deploy {

// Turns a job's events into a file in Chrome's trace event format, which is whole after each event.
class TraceFile {
 public:
  explicit TraceFile(const std::string& path);

  // Throws Error once the file can take no more.
  void add(const coord::Event& event, std::string_view line);

 private:
  // Its number in the trace: its pid, unless a process on another host has that.
  int number_of(const event::ProcessId& process, const std::string& role);
  void add_spans(const event::Spans& spans);
  void name_track(const char* what, int process, int thread, const std::string& name);
  void put(const nlohmann::json& entry);
  void write();

  io::Descriptor file_;
  uint64_t size_ = 0;  // Without the closing brackets.
  std::string unwritten_;
  double origin_us_;
  std::map<event::ProcessId, int> processes_;
  std::set<int> numbers_;
  int leader_ = 0;
};

}  // namespace bsp::deploy
