// Values of any size, stored behind one small znode.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "coordinator/control/znodes.h"
#include "io/base/payload.h"
#include "io/storage/storage.h"
#include "proto/stored.pb.h"

namespace bsp::coord {

// The server keeps its last 500 transactions in its heap, so each must be small.
inline constexpr size_t kChunkBytes = size_t{60} << 10;

struct BlobContents {
  std::string head;
  io::Payload body;
};

// The sizes and the checksum, without a place.
proto::Blob describe_blob(std::string_view head, std::string_view body);
// Inline if it fits, and otherwise in the synced file `name`. It blocks.
proto::Blob store_blob(io::Storage& storage, const std::string& folder, const std::string& name,
                       std::string_view head, std::string_view body);

// Of a blob that has no chunks. None if it is damaged. It blocks.
std::optional<BlobContents> load_blob(io::Storage& storage, const std::string& folder,
                                      const proto::Blob& blob);

class BlobReader {
 public:
  BlobReader(Znodes& znodes, io::Executor& pool, io::Storage& storage, std::string folder)
      : znodes_(znodes), pool_(pool), storage_(storage), folder_(std::move(folder)) {}

  // None if it is damaged, or part of it is gone.
  Task<std::optional<BlobContents>> read(proto::Blob blob);

 private:
  Znodes& znodes_;
  io::Executor& pool_;
  io::Storage& storage_;
  std::string folder_;
};

}  // namespace bsp::coord
