#include "io/base/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <vector>

namespace bsp::io {
namespace {

namespace fs = std::filesystem;

// The folders of our group and of all above it: each of them can set a limit.
std::vector<fs::path> groups_of(const std::string& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream membership(root + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(membership, number, ':') && std::getline(membership, controllers, ':') &&
         std::getline(membership, group)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    fs::path folder = fs::path(root + "/sys/fs/cgroup") / (unified ? "" : controller);
    folders.push_back(folder);
    for (const fs::path& part : fs::path(group).relative_path()) folders.push_back(folder /= part);
  }
  return folders;
}

}  // namespace

// "max" does not read as a number, and so sets no limit.
uint32_t usable_cores(const std::string& root) {
  cpu_set_t allowed;
  const bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  auto cores = static_cast<double>(is_known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN));
  for (const fs::path& group : groups_of(root, "cpu")) {
    double quota = 0;
    double period = 0;
    const bool limited = (std::ifstream(group / "cpu.max") >> quota >> period) ||
                         ((std::ifstream(group / "cpu.cfs_quota_us") >> quota) &&
                          (std::ifstream(group / "cpu.cfs_period_us") >> period));
    if (limited && quota > 0) cores = std::min(cores, std::ceil(quota / period));
  }
  return static_cast<uint32_t>(cores);
}

uint64_t usable_memory(const std::string& root) {
  uint64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const fs::path& group : groups_of(root, "memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (uint64_t limit = 0; std::ifstream(group / file) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

}  // namespace bsp::io
