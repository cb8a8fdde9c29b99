#include "bsp/detail/graph/names.h"

namespace bsp::detail::graph {
namespace {

MergedNames merge(const std::vector<const Names*>& lists) {
  std::vector<std::pair<std::string_view, size_t>> all;
  for (const Names* list : lists) {
    for (const std::string& name : *list) all.emplace_back(name, all.size());
  }
  std::sort(all.begin(), all.end());
  MergedNames merged;
  std::vector<uint64_t> places(all.size());
  for (const auto& [name, index] : all) {
    if (merged.names.empty() || merged.names.back() != name) merged.names.emplace_back(name);
    places[index] = merged.names.size() - 1;
  }
  size_t first = 0;
  for (const Names* list : lists) {
    merged.places.push_back(PackedIds::of(list->size(), merged.names.size(),
                                          [&](size_t i) { return places[first + i]; }));
    first += list->size();
  }
  return merged;
}

template <class Ids>
Edges renumber_by(const Edges& edges, const Ids& ids, uint64_t bound) {
  const auto renumbered = [&](const PackedIds& places) {
    return PackedIds::of(places.size(), bound, [&](size_t i) { return ids[places[i]]; });
  };
  return {renumbered(edges.sources), renumbered(edges.targets), edges.weights,
          renumbered(edges.vertices)};
}

}  // namespace

NamedEdges sort_names(const NamedEdges& some, const NamedEdges& more) {
  MergedNames merged = merge({&some.names, &more.names});
  Edges edges = renumber_by(some.edges, merged.places[0], merged.names.size());
  edges.append(renumber_by(more.edges, merged.places[1], merged.names.size()));
  edges.trim();
  return {std::move(merged.names), std::move(edges)};
}

Names cut_names(Names samples, uint32_t owners) {
  std::sort(samples.begin(), samples.end());
  Names cuts;
  for (uint32_t owner = 1; owner < owners; ++owner)
    cuts.push_back(samples.at(samples.size() * owner / owners));
  return cuts;
}

uint32_t owner_of_name(const Names& cuts, std::string_view name) {
  return std::upper_bound(cuts.begin(), cuts.end(), name) - cuts.begin();
}

std::optional<uint32_t> find_name(const Names& names, std::string_view name) {
  const auto found = std::lower_bound(names.begin(), names.end(), name);
  if (found == names.end() || *found != name) return std::nullopt;
  return found - names.begin();
}

std::vector<Names> divide_names(Names names, const Names& cuts) {
  std::vector<Names> shares(cuts.size() + 1);
  for (std::string& name : names) {
    const uint32_t owner = owner_of_name(cuts, name);
    shares[owner].push_back(std::move(name));
  }
  return shares;
}

std::vector<PackedIds> divide_ids(const std::vector<uint64_t>& ids, const Ranges& ranges) {
  std::vector<PackedIds> shares(ranges.partitions());
  for (const uint64_t id : ids) shares[ranges.owner_of(id)].push_back(id);
  for (PackedIds& share : shares) share.trim();
  return shares;
}

MergedNames merge_names(const std::vector<Names>& lists) {
  std::vector<const Names*> each;
  each.reserve(lists.size());
  for (const Names& list : lists) each.push_back(&list);
  return merge(each);
}

Edges renumber(const Edges& edges, std::span<const uint64_t> ids) {
  return renumber_by(edges, ids, ids.empty() ? 0 : std::ranges::max(ids));
}

}  // namespace bsp::detail::graph
