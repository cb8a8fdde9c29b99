#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "io/storage/storage.h"
#include "tests/sim/world.h"

namespace bsp::sim {

// A shared file system in memory.
class DiskModel {
 public:
  struct File {
    std::string bytes;
    bool synced = false;
  };
  // Null for a folder.
  using Files = std::map<std::string, std::shared_ptr<File>>;

  DiskModel() { files[""]; }

  // One process's view. `before_change` may freeze or kill it; the dead change nothing.
  std::unique_ptr<io::Storage> attach(LifePtr life, io::Callback before_change = [] {});
  const File* find(const std::string& path) const;

  Files files;
  io::Callback after_change = [] {};
};

}  // namespace bsp::sim
