// What a run stores: its spec, and blobs, which are values of any size behind one small znode.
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

// All that a process needs to know of its job.
struct JobSpec {
  proto::Spec spec;
  std::string input_plan;
};

struct BlobContents {
  std::string head;
  io::Payload body;
};

// Fills in the sizes and the checksum, but not where the bytes are.
proto::Blob describe_blob(std::string_view head, std::string_view body);
// Inline if it fits, and otherwise in the synced file `name`. It blocks.
proto::Blob store_blob(io::Storage& storage, const std::string& folder, const std::string& name,
                       std::string_view head, std::string_view body);

// Reads a blob that is inline or in a file. None if it is damaged. It blocks.
std::optional<BlobContents> load_blob(io::Storage& storage, const std::string& folder,
                                      const proto::Blob& blob);

// Reads a blob of any kind, with its file on the pool. None if it is damaged or partly gone.
Task<std::optional<BlobContents>> read_blob(Znodes& run, io::Executor& pool, io::Storage& storage,
                                            std::string folder, proto::Blob blob);

}  // namespace bsp::coord
