#pragma once

#include <string>

namespace bsp::deploy {

struct Command;

// GLIBC_TUNABLES of a job's processes. Without huge pages, loading spends much of its time on page
// faults. With FMA off from the start, a process need not start itself again: see cli/main.cc.
inline constexpr char kTunables[] = "glibc.malloc.hugetlb=1:glibc.cpu.hwcaps=-FMA,-FMA4";

// The bsp-run program, which a job's processes run.
struct Program {
  // The one that this process runs. Only bsp-run itself can ask this.
  static Program current();

  // `bsp-run WORD`
  Command command(const std::string& word) const;
  // The folder with bin/ and lib/.
  std::string installation() const;

  std::string path;
  // What is executed, if not `path`, whose file may be replaced while a job runs.
  std::string pinned_path;
};

}  // namespace bsp::deploy
