#include "coordinator/store/reads.h"

#include <algorithm>

namespace bsp::coord::store {
namespace {

using Request = proto::StoreRequest;

// Several keys are read between two looks at the generation. If that has stayed, none has gone
// meanwhile. Their values are read twice: if no version has moved, they all held at once.
size_t send(Pipeline& pipeline, const Request& request) {
  if (request.kind() == Request::COUNT || request.kind() == Request::LIST)
    return pipeline.list(kKeysNode);
  if (request.keys_size() == 1) return pipeline.get(node_of_key(request.keys(0)));
  const size_t first = pipeline.get(kKeysNode);
  for (int pass = request.kind() == Request::GET ? 2 : 1; pass > 0; --pass) {
    for (const std::string& key : request.keys()) pipeline.get(node_of_key(key));
  }
  pipeline.get(kKeysNode);
  return first;
}

ReadResult read_names(const Request& request, const Reply& listing) {
  if (!listing.ok()) throw_store_is_gone();
  ReadResult reading;
  if (request.kind() == Request::COUNT) {
    reading.answer.set_number(static_cast<int64_t>(listing.children.size()));
    return reading;
  }
  for (const std::string& child : listing.children) {
    if (std::string key = key_of_child(child); key.starts_with(request.keys(0)))
      reading.answer.add_values(std::move(key));
  }
  auto& keys = *reading.answer.mutable_values();
  std::sort(keys.begin(), keys.end());
  return reading;
}

ReadResult read_keys(const Request& request, Pipeline& pipeline, size_t first) {
  const size_t count = request.keys_size();
  const bool wants_values = request.kind() == Request::GET;
  ReadResult reading;
  if (count != 1) {
    const Reply& before = pipeline[first++];
    const Reply& after = pipeline[first + (wants_values ? 2 : 1) * count];
    reading.is_torn = before.version != after.version;
  }
  for (size_t i = 0; i < count; ++i) {
    Reply& node = pipeline[first + i];
    if (!node.ok()) {
      if (request.kind() == Request::CHECK) return {};
      return {.absent = request.keys(static_cast<int>(i))};
    }
    if (!wants_values) continue;
    if (count != 1) reading.is_torn |= pipeline[first + count + i].version != node.version;
    reading.answer.add_values(std::move(node.data));
  }
  if (request.kind() == Request::CHECK) reading.answer.set_number(1);
  return reading;
}

}  // namespace

Task<std::vector<ReadResult>> read(RunZnodes& run, std::vector<const Request*> requests) {
  for (;;) {
    Pipeline pipeline(run);
    // A server may be behind the others. Only a write makes it catch up before the reads.
    pipeline.write(ops(Op::check(kKeysNode, Op::kAnyVersion)));
    std::vector<size_t> places(requests.size());
    std::ranges::transform(requests, places.begin(),
                           [&](auto* each) { return send(pipeline, *each); });
    // The receipts go first when a store is removed, so while they are there, so are all keys.
    const size_t last = pipeline.get(kWritersNode);
    const bool is_whole = co_await pipeline.await_replies();
    if (!is_whole) continue;
    if (!pipeline[last].ok()) throw_store_is_gone();

    std::vector<ReadResult> readings;
    for (size_t i = 0; i < requests.size(); ++i) {
      const Request& request = *requests[i];
      const bool is_of_names = request.kind() == Request::COUNT || request.kind() == Request::LIST;
      readings.push_back(is_of_names ? read_names(request, pipeline[places[i]])
                                     : read_keys(request, pipeline, places[i]));
    }
    co_return readings;
  }
}

}  // namespace bsp::coord::store
