#include <array>
#include <cmath>
#include <numeric>

#include "bsp/detail/graph/subgraph.h"
#include "bsp/key_index.h"

namespace bsp::detail::graph {
namespace {

// Ranges::owner_of() for very many ids: an id's high bits mostly settle it.
class OwnerTable {
 public:
  OwnerTable(const Ranges& ranges, size_t lookups) : cuts_(ranges.cuts) {
    const uint64_t last_cut = cuts_.empty() ? 0 : cuts_.back();
    const size_t most_buckets =
        std::min<size_t>({size_t{128} * ranges.partitions(), 1 << 16, lookups + 2});
    while (last_cut >> shift_ >= most_buckets) ++shift_;
    last_bucket_ = (last_cut >> shift_) + 1;
    for (uint64_t bucket = 0; bucket < last_bucket_; ++bucket)
      first_owners_.push_back(ranges.owner_of(bucket << shift_));
    first_owners_.resize(last_bucket_ + 2, cuts_.size());
  }

  uint32_t owner_of(uint64_t id) const {
    const uint64_t bucket = std::min(id >> shift_, last_bucket_);
    const uint32_t first = first_owners_[bucket];
    const uint32_t last = first_owners_[bucket + 1];
    if (first == last) [[likely]]
      return first;
    return std::upper_bound(cuts_.begin() + first, cuts_.begin() + last, id) - cuts_.begin();
  }

 private:
  const std::vector<uint64_t>& cuts_;
  std::vector<uint32_t> first_owners_;
  uint64_t last_bucket_ = 0;  // For all ids beyond those of the others.
  int shift_ = 0;
};

// The places of a list, by their keys and then rising.
struct Groups {
  std::vector<uint64_t> firsts;  // Where each key's members start, and the total.
  std::vector<uint32_t> members;
};

Groups group(std::span<const uint32_t> keys, size_t key_count) {
  std::vector<uint32_t> next(key_count + 1);
  for (const uint32_t key : keys) ++next[key + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  Groups groups{{next.begin(), next.end()}, std::vector<uint32_t>(keys.size())};
  for (uint32_t place = 0; place < keys.size(); ++place)
    groups.members[next[keys[place]]++] = place;
  return groups;
}

}  // namespace

void GraphOptions::declare(Flags& flags) {
  if (traits.from_source)
    flags.add("source", source, "The id of the vertex to start at").required();
  flags.add("undirected", undirected,
            traits.undirected ? "Changes nothing: here every edge leads both ways"
                              : "Every edge leads both ways");
  flags.add("columns", columns,
            traits.weighted ? "The columns of source, target and perhaps weight (default 1,2,3)"
            : traits.weighted_if_named
                ? "The columns of source, target and perhaps weight (default 1,2)"
                : "The columns of source and target (default 1,2)");
  flags.add("header", header, "Whether each file's first line is one (default: if it has words)")
      .one_of({"yes", "no"});
  if (traits.text_ids) {
    flags.add("ids", ids, "What the ids are (default: text if none is a number)")
        .one_of({"numbers", "text"});
  }
}

std::optional<uint64_t> GraphOptions::source_id() const {
  if (!traits.from_source) return std::nullopt;
  const std::optional<uint64_t> id = parse_id(source);
  if (!id)
    throw InputError("--source: \"" + source + "\" is no vertex id: the input's are whole numbers");
  return id;
}

uint32_t Subgraph::find(uint64_t id) const {
  const auto found = std::ranges::lower_bound(ids, id);
  return found != ids.end() && *found == id ? found - ids.begin() : kNoVertex;
}

uint32_t count_owners(const Context& context) {
  constexpr uint64_t kAlwaysCheap = 256;
  constexpr uint64_t kEdgesForAPair = 16;
  const auto by_size = static_cast<uint64_t>(std::sqrt(context.schema.rows / kEdgesForAPair));
  return std::min<uint64_t>(context.partitions, std::max(kAlwaysCheap, by_size));
}

std::vector<uint64_t> sample_ids(const Edges& edges, const Context& context) {
  constexpr uint64_t kSamplesForAPartition = 512;
  const uint64_t stride = context.schema.rows / (kSamplesForAPartition * count_owners(context)) + 1;
  std::vector<uint64_t> samples;
  for (uint64_t edge = 0; edge < edges.sources.size(); edge += stride)
    samples.push_back(scramble(edge) % 2 == 0 ? edges.sources[edge] : edges.targets[edge]);
  for (uint64_t vertex = 0; vertex < edges.vertices.size(); vertex += stride)
    samples.push_back(edges.vertices[vertex]);
  return samples;
}

std::vector<Edges> divide_edges(const Edges& edges, const Ranges& ranges, bool both_ways) {
  if (edges.sources.size() > INT32_MAX)
    throw std::length_error("one partition has read over 2^31 edges; cut the input into files");
  const OwnerTable table(ranges, edges.sources.size() + edges.vertices.size());
  // An arc is twice the number of an edge, and one more if that is reversed.
  const std::array<const PackedIds*, 2> ends = {&edges.sources, &edges.targets};
  const auto source_of = [ends](uint32_t arc) { return (*ends[arc % 2])[arc / 2]; };
  const auto target_of = [&](uint32_t arc) { return source_of(arc ^ 1); };
  const uint32_t no_owner = ranges.partitions();
  const int shift = both_ways ? 0 : 1;
  std::vector<uint32_t> owners(2 * edges.sources.size() >> shift);
  for (uint32_t i = 0; i < owners.size(); ++i) {
    const uint32_t arc = i << shift;
    const bool is_second_loop = arc % 2 == 1 && source_of(arc) == target_of(arc);
    owners[i] = is_second_loop ? no_owner : table.owner_of(source_of(arc));
  }
  const Groups groups = group(owners, no_owner + 1);

  std::vector<Edges> shares(ranges.partitions());
  const uint64_t bound = std::max(edges.sources.bound(), edges.targets.bound());
  for (uint32_t to = 0; to < shares.size(); ++to) {
    const size_t count = groups.firsts[to + 1] - groups.firsts[to];
    const auto arc = [shift, members = groups.members.data() + groups.firsts[to]](size_t i) {
      return members[i] << shift;
    };
    Edges& share = shares[to];
    share.sources = PackedIds::of(count, bound, [&](size_t i) { return source_of(arc(i)); });
    share.targets = PackedIds::of(count, bound, [&](size_t i) { return target_of(arc(i)); });
    share.weights.resize(edges.weights.empty() ? 0 : count);
    for (size_t i = 0; i < share.weights.size(); ++i) share.weights[i] = edges.weights[arc(i) / 2];
  }
  for (size_t i = 0; i < edges.vertices.size(); ++i)
    shares[table.owner_of(edges.vertices[i])].vertices.push_back(edges.vertices[i]);
  return shares;
}

std::vector<PackedIds> take_edges(Subgraph& subgraph, Edges edges, const Ranges& ranges) {
  const size_t count = edges.sources.size();
  edges.sources.append(edges.vertices);
  Numbering sources = number_ids(edges.sources);
  const Numbering targets = number_ids(edges.targets);

  subgraph.ids = std::move(sources.distinct);
  Groups by_source = group({sources.numbers.data(), count}, subgraph.ids.size());
  subgraph.first_edge = std::move(by_source.firsts);
  subgraph.weights.resize(edges.weights.size());
  for (size_t i = 0; i < edges.weights.size(); ++i)
    subgraph.weights[i] = edges.weights[by_source.members[i]];
  subgraph.slots = std::move(by_source.members);
  for (uint32_t& edge : subgraph.slots) edge = targets.numbers[edge];

  subgraph.first_slot = {0};
  for (const uint64_t cut : ranges.cuts) {
    subgraph.first_slot.push_back(std::ranges::lower_bound(targets.distinct, cut) -
                                  targets.distinct.begin());
  }
  subgraph.first_slot.push_back(targets.distinct.size());
  std::vector<PackedIds> for_each(ranges.partitions());
  for (uint32_t to = 0; to < for_each.size(); ++to) {
    const uint32_t first = subgraph.first_slot[to];
    for_each[to] = PackedIds::of(subgraph.first_slot[to + 1] - first, edges.targets.bound(),
                                 [&](size_t i) { return targets.distinct[first + i]; });
  }
  return for_each;
}

void take_inbound(Subgraph& subgraph, const std::vector<PackedIds>& from_each) {
  PackedIds all;
  subgraph.first_inbound = {0};
  for (const PackedIds& ids : from_each) {
    all.append(ids);
    subgraph.first_inbound.push_back(all.size());
  }
  const size_t inbound = all.size();
  for (const uint64_t id : subgraph.ids) all.push_back(id);
  Numbering vertices = number_ids(all);

  std::vector<uint64_t> first_edge(vertices.distinct.size() + 1);
  for (uint32_t old = 0; old < subgraph.ids.size(); ++old)
    first_edge[vertices.numbers[inbound + old] + 1] = subgraph.slots_of(old).size();
  std::partial_sum(first_edge.begin(), first_edge.end(), first_edge.begin());
  subgraph.first_edge = std::move(first_edge);
  subgraph.ids = std::move(vertices.distinct);
  vertices.numbers.resize(inbound);
  subgraph.inbound = std::move(vertices.numbers);
}

}  // namespace bsp::detail::graph
