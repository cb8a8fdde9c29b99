#pragma once

#include <string>

namespace bsp::deploy {

struct Command;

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
