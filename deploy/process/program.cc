#include "deploy/process/program.h"

#include <filesystem>

#include "deploy/process/child.h"
#include "io/base/installation.h"

namespace bsp::deploy {

Program Program::current() {
  if (io::is_run_by_loader()) return {io::installation_folder() + "/bin/bsp-run"};
  // Once the file has been replaced, the link no longer shows its path.
  static const std::string path = std::filesystem::read_symlink("/proc/self/exe");
  return {path, "/proc/self/exe"};
}

Command Program::command(const std::string& word) const {
  return {pinned_path.empty() ? path : pinned_path,
          {path, word},
          {std::string("GLIBC_TUNABLES=") + kTunables}};
}

std::string Program::installation() const {
  return std::filesystem::path(path).parent_path().parent_path();
}

}  // namespace bsp::deploy
