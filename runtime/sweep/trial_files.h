#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "io/storage/storage.h"

namespace bsp::runtime {

// The files of finished trials, among the checkpoints until the sweep ends. Each is named by its
// checksum, so whoever writes one late or twice changes nothing. Any thread may call.
class TrialFiles {
 public:
  // `writer` tells this process from all others.
  TrialFiles(io::Storage& storage, const std::string& checkpoints, std::string writer = "");

  void make_folder() const { storage_.make_folder(folder_); }
  // Returns the checksum once they are durable.
  uint64_t store(std::string_view bytes) const;
  // It removes a file that is damaged, so that has_all() tells the next leader.
  std::string read(uint64_t checksum) const;
  bool has_all(const std::vector<uint64_t>& checksums) const;
  // Does nothing unless the checkpoints are a sweep's.
  void copy_to(const std::string& checkpoints) const;

 private:
  std::string path_of(uint64_t checksum) const;

  io::Storage& storage_;
  const std::string folder_;
  const std::string writer_;
  mutable std::atomic<uint64_t> drafts_ = 0;
};

}  // namespace bsp::runtime
