// Passes over arrays that are far larger than the cache. The master makes them between two steps,
// while the workers' cores are idle, so it uses several threads.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "bsp/detail/app.h"
#include "coordinator/protocol/partition_set.h"
#include "io/base/payload.h"

namespace bsp::runtime {

// A node's arrays, where they lie in its encoded result.
struct EncodedArrays {
  coord::Range node;
  io::Payload result;
  std::vector<std::string_view> arrays;
};

// Sets the arrays of `total` to those of all `nodes` reduced, reading each byte once.
void reduce_arrays(const detail::App& app, std::span<const EncodedArrays> nodes,
                   detail::Value& total, uint32_t threads);

void copy_bytes(std::string_view from, char* to, uint32_t threads);

}  // namespace bsp::runtime
