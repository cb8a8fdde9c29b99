// Numbers the vertices of a graph whose ids are text. Each partition owns a range of names, and a
// vertex's number is the place of its name among all names, in the order of their bytes.
#pragma once

#include <span>

#include "bsp/detail/partition_input.h"

namespace bsp::detail::graph {

using Names = std::vector<std::string>;

// Of both lists together, with the names distinct and rising.
NamedEdges sort_names(const NamedEdges& some, const NamedEdges& more);

// The first name of each owner but the first, with about as many of the samples for each.
Names cut_names(Names samples, uint32_t owners);
uint32_t owner_of_name(const Names& cuts, std::string_view name);
// The place of a name among rising ones.
std::optional<uint32_t> find_name(const Names& names, std::string_view name);

// Rising names or numbers, by their owner.
std::vector<Names> divide_names(Names names, const Names& cuts);
std::vector<PackedIds> divide_ids(const std::vector<uint64_t>& ids, const Ranges& ranges);

// The distinct names of some lists, rising, and where those of each list stand among them.
struct MergedNames {
  Names names;
  std::vector<PackedIds> places;
};
MergedNames merge_names(const std::vector<Names>& lists);

// Replaces each id with the one at that place in `ids`.
Edges renumber(const Edges& edges, std::span<const uint64_t> ids);

}  // namespace bsp::detail::graph
