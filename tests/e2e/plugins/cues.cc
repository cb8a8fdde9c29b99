#include "cues.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <new>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace puppet {
namespace {

// The test holds an exclusive lock on the gate until it lets go.
void pass_gate(const std::string& path) {
  const int gate = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  TEMP_FAILURE_RETRY(flock(gate, LOCK_SH));
  close(gate);
}

void leave_no_core() {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
}

// As a failed assertion does.
void abort_loudly() {
  leave_no_core();
  std::puts("the strings are tangled");
  std::abort();
}

void crash() {
  leave_no_core();
  std::signal(SIGSEGV, SIG_DFL);  // A sanitizer would make an exit status of it.
  std::raise(SIGSEGV);
}

// NOLINTNEXTLINE(misc-no-recursion)
size_t overflow(const volatile size_t& depth) {
  const volatile size_t deeper = depth + 1;
  return deeper == 0 ? 0 : overflow(deeper) + deeper;
}

}  // namespace

Cues::Cues() {
  const char* folder = std::getenv("PUPPET_FOLDER");
  if (folder == nullptr) return;
  events_ = std::string(folder) + "/events";
  std::ifstream lines(std::string(folder) + "/cues");
  for (Cue cue; lines >> cue.action >> cue.point >> cue.step >> cue.partition >> cue.scope >>
                cue.milliseconds;) {
    cue.path = std::string(folder) + "/gate-" + std::to_string(cues_.size());
    cues_.push_back(cue);
  }
}

double Cues::play(std::string_view point, uint64_t step, uint32_t partition) const {
  double noise = 0;
  for (const Cue& cue : cues_) {
    const bool matches = cue.point == point &&
                         (cue.step < 0 || cue.step == static_cast<int64_t>(step)) &&
                         (cue.partition < 0 || cue.partition == partition);
    if (!matches || !is_in_scope(cue)) continue;
    announce(cue, step, partition);
    if (cue.action == "hold") pass_gate(cue.path);
    if (cue.action == "abort") abort_loudly();
    if (cue.action == "crash") crash();
    if (cue.action == "overflow") {
      leave_no_core();
      const volatile size_t depth = 0;
      overflow(depth);
    }
    if (cue.action == "oom-kill") std::raise(SIGKILL);
    if (cue.action == "bad-alloc") throw std::bad_alloc();
    if (cue.action == "throw") throw std::runtime_error("a string has snapped");
    if (cue.action == "wobble") noise += getpid();
    std::this_thread::sleep_for(std::chrono::milliseconds(cue.milliseconds));
  }
  return noise;
}

bool Cues::is_in_scope(const Cue& cue) {
  if (cue.scope == "always") return true;
  const std::string record = cue.path + ".first";
  const std::string pid = std::to_string(getpid());
  if (symlink(pid.c_str(), record.c_str()) == 0) return true;
  return cue.scope == "first-process" && std::filesystem::read_symlink(record) == pid;
}

// Into the job's --events file, so that a test has one place to wait on.
void Cues::announce(const Cue& cue, uint64_t step, uint32_t partition) const {
  std::ostringstream line;
  line << R"({"event":"cue","action":")" << cue.action << R"(","point":")" << cue.point
       << R"(","step":)" << step << R"(,"partition":)" << partition << R"(,"pid":)" << getpid()
       << "}\n";
  std::ofstream(events_, std::ios::app) << line.str();
}

}  // namespace puppet
