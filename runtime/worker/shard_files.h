// Stateful partitions in checkpoint files. See docs/formats.md.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/protocol/stateful/stateful_app.h"
#include "io/storage/storage.h"

namespace bsp::runtime {

// One partition's Shard, Base or letters: in a file, or on the way there.
struct Section {
  using Kind = proto::ShardFile::Section::Kind;

  uint32_t partition = 0;
  Kind kind{};
  uint64_t size = 0;
  uint64_t checksum = 0;
  std::string file;
  uint64_t offset = 0;
  // Until it is written.
  std::vector<io::SpillStore::Handle> pieces;
  std::vector<coord::Letter> letters;
};
using SectionPtr = std::shared_ptr<Section>;

std::vector<SectionPtr> sections_of(const coord::ShardFiles& files,
                                    const coord::PartitionSet& partitions);

// The calls block.
class ShardFolder {
 public:
  ShardFolder(io::Storage& storage, std::string path) : storage_(storage), path_(std::move(path)) {}

  // None if it is damaged or gone.
  std::optional<std::string> read(const Section& section) const;
  // Writes those that are in no file yet, and describes all. It gives up once `is_abandoned`.
  coord::ShardFiles write(const std::string& stem, const std::vector<SectionPtr>& sections,
                          const std::atomic<bool>& is_abandoned) const;
  // False, and no copy, if any part is damaged or gone.
  bool copy_to(const std::string& folder, const coord::ShardFiles& files) const;

 private:
  bool copy_file(const std::string& folder, const std::string& name) const;
  void write_file(const std::string& name, const std::vector<Section*>& sections,
                  const std::atomic<bool>& is_abandoned) const;

  io::Storage& storage_;
  std::string path_;
};

std::vector<coord::Letter> unpack_letters(std::string_view bytes, uint32_t to,
                                          io::SpillStore& spill_store);

}  // namespace bsp::runtime
