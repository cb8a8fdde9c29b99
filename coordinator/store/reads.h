#pragma once

#include <optional>
#include <vector>

#include "coordinator/store/layout.h"
#include "proto/store.pb.h"

namespace bsp::coord::store {

struct ReadResult {
  proto::StoreAnswer answer;
  std::optional<std::string> absent;  // A key that a GET or WAIT has to wait for.
  bool is_torn = false;               // Its keys changed while they were read: read again.
};

// Reads for each request, in order, the store as it was at some moment of this call.
Task<std::vector<ReadResult>> read(RunZnodes& run,
                                   std::vector<const proto::StoreRequest*> requests);

}  // namespace bsp::coord::store
