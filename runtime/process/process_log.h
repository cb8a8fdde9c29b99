#pragma once

#include <atomic>
#include <csignal>
#include <string>

#include "coordinator/events/event.h"
#include "io/base/descriptor.h"

namespace bsp::runtime {

// Ends the line of a log after which the stack of a crash follows.
inline constexpr char kStackFollows[] = "crashed; the stack:";

std::string log_path(const std::string& folder, const std::string& role, int pid);
// For a line that the process has printed. A log takes no more of these once it is large.
void add_to_log(const std::string& path, std::string_view line);

// One process's events for people to read. Every line names the time, job, role and step.
class ProcessLog {
 public:
  // With a folder it is a file there, and otherwise that descriptor. There is one in a process,
  // which also gets the stack if that crashes.
  ProcessLog(const std::string& folder, int descriptor, const std::string& job,
             const std::string& role, const std::atomic<uint64_t>& step);

  // `line` is the text of `event`. One call at a time.
  void add(const coord::Event& event, const std::string& line);
  void write(const std::string& text) const;

 private:
  static void on_crash(int number, siginfo_t* signal, void*);

  io::Descriptor file_;
  std::string prefix_;
  const std::atomic<uint64_t>& step_;
  double next_commit_at_ = 0;
};

}  // namespace bsp::runtime
