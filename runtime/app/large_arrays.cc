#include "runtime/app/large_arrays.h"

#include <algorithm>
#include <cstring>
#include <thread>

#include "coordinator/protocol/combine_tree.h"

namespace bsp::runtime {
namespace {

constexpr size_t kSliceBytes = size_t{8} << 10;
// A thread's unit of work, and what it has mapped of each result at a time.
constexpr size_t kBlockBytes = size_t{512} << 10;
// Below this, starting a thread costs more than it saves.
constexpr size_t kMinBytesPerThread = size_t{4} << 20;
// These use up a machine's memory bandwidth.
constexpr size_t kMaxThreads = 8;

// Calls `work(begin, end)` for shares of `size` bytes, each of which costs `weight` times a copy.
template <class Work>
void for_each_share(size_t size, size_t weight, uint32_t threads, const Work& work) {
  const size_t blocks = (size + kBlockBytes - 1) / kBlockBytes;
  const size_t shares = std::max<size_t>(
      1, std::min<size_t>({size * weight / kMinBytesPerThread, threads, blocks, kMaxThreads}));
  const auto edge = [&](size_t share) {
    return std::min(size, blocks * share / shares * kBlockBytes);
  };
  std::vector<std::jthread> helpers;
  for (size_t share = 1; share < shares; ++share)
    helpers.emplace_back(work, edge(share), edge(share + 1));
  work(0, edge(1));
}

std::string_view clipped(std::string_view bytes, size_t offset, size_t size) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

void reduce_block(const detail::App& app, std::span<const EncodedArrays> nodes, size_t array,
                  size_t begin, std::span<char> into) {
  thread_local coord::SliceReducer reducer;
  thread_local std::vector<coord::SliceReducer::Part> parts;
  const auto reduce = [&](std::string& sum, std::string_view next) {
    app.reduce_slice(array, sum, next);
  };
  for (size_t done = 0; done < into.size(); done += kSliceBytes) {
    parts.clear();
    for (const EncodedArrays& each : nodes)
      parts.push_back({each.node, clipped(each.arrays[array], begin + done, kSliceBytes)});
    reducer.total(parts, reduce).copy(into.data() + done, kSliceBytes);
  }
  for (const EncodedArrays& each : nodes)
    each.result.done_with(clipped(each.arrays[array], begin, into.size()));
}

}  // namespace

void reduce_arrays(const detail::App& app, std::span<const EncodedArrays> nodes,
                   detail::Value& total, uint32_t threads) {
  std::vector<uint64_t> sizes(nodes.front().arrays.size());
  for (const EncodedArrays& each : nodes) {
    for (size_t array = 0; array < sizes.size(); ++array)
      sizes[array] = std::max<uint64_t>(sizes[array], each.arrays[array].size());
  }
  const std::vector<char*> arrays = app.resize_arrays(total, sizes);
  for (size_t array = 0; array < sizes.size(); ++array) {
    for_each_share(sizes[array], nodes.size(), threads, [&](size_t begin, size_t end) {
      for (; begin < end; begin += kBlockBytes) {
        reduce_block(app, nodes, array, begin,
                     {arrays[array] + begin, std::min(kBlockBytes, end - begin)});
      }
    });
  }
}

void copy_bytes(std::string_view from, char* to, uint32_t threads) {
  if (from.size() < kMinBytesPerThread) return void(from.copy(to, from.size()));
  for_each_share(from.size(), 1, threads, [=](size_t begin, size_t end) {
    std::memcpy(to + begin, from.data() + begin, end - begin);
  });
}

}  // namespace bsp::runtime
