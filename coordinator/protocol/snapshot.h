#pragma once

#include "io/base/loop.h"
#include "io/base/payload.h"
#include "proto/stored.pb.h"

namespace bsp::coord {

// A finished step, or as step 0 the layout.
struct Snapshot {
  proto::Progress progress;
  io::Payload body;
};

}  // namespace bsp::coord
