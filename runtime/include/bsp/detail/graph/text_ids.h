// The steps that a graph with text ids takes beyond the others: two that give names their numbers,
// and two that find the names of values which are ids.
#pragma once

#include "bsp/detail/graph/names.h"
#include "bsp/detail/graph/subgraph.h"
#include "bsp/partition.h"

namespace bsp::detail::graph {

// Posts each list that is not empty to the partition of its place.
template <class App, class List>
void post_each(Partition<App>& here, const std::vector<List>& lists) {
  for (uint32_t to = 0; to < lists.size(); ++to) {
    if (!lists[to].empty()) here.post(to, lists[to]);
  }
}

// `more` are rows beside those of this partition's input.
template <class App>
void ask_for_ids(Partition<App>& here, const NamedEdges& more, const Names& cuts) {
  NamedEdges all = sort_names(here.input().named, more);
  here.drop_input();
  here.edit_base().named.emplace().edges = std::move(all.edges);
  if (!all.names.empty()) post_each(here, divide_names(std::move(all.names), cuts));
}

// Answers with places among this partition's names, and returns how many those are.
template <class App>
uint64_t give_ids(Partition<App>& here) {
  std::vector<uint32_t> senders;
  std::vector<Names> lists;
  here.template collect<Names>([&](uint32_t from, const Names& names) {
    senders.push_back(from);
    lists.push_back(names);
  });
  MergedNames merged = merge_names(lists);
  for (size_t i = 0; i < senders.size(); ++i) here.post(senders[i], merged.places[i]);
  here.edit_base().named->names = std::move(merged.names);
  return here.base().named->names.size();
}

template <class App>
Edges take_numbered_edges(Partition<App>& here, const Ranges& ranges) {
  std::vector<uint64_t> ids;
  here.template collect<PackedIds>([&](uint32_t from, const PackedIds& places) {
    for (size_t i = 0; i < places.size(); ++i) ids.push_back(ranges.first_of(from) + places[i]);
  });
  return renumber(std::exchange(here.edit_base().named->edges, {}), ids);
}

inline std::vector<uint64_t> distinct(std::vector<uint64_t> ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

template <class App>
void ask_for_names(Partition<App>& here, const Ranges& ranges) {
  post_each(here, divide_ids(distinct(here.shard().values), ranges));
}

template <class App>
void give_names(Partition<App>& here, uint64_t first_id) {
  const Names& own = here.base().named->names;
  here.template collect<PackedIds>([&](uint32_t from, const PackedIds& ids) {
    Names names;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] - first_id >= own.size())
        throw std::out_of_range("with value_is_id, every value must be the id of a vertex");
      names.push_back(own[ids[i] - first_id]);
    }
    here.post(from, names);
  });
}

template <class App>
void write_named_values(Partition<App>& here, PartFile& file) {
  const std::vector<uint64_t>& values = here.shard().values;
  const std::vector<uint64_t> ids = distinct(values);
  Names names;
  here.template collect<Names>(
      [&](uint32_t, const Names& more) { names.insert(names.end(), more.begin(), more.end()); });
  const Names& own = here.base().named->names;
  for (size_t vertex = 0; vertex < values.size(); ++vertex)
    file.row(own[vertex], names[std::ranges::lower_bound(ids, values[vertex]) - ids.begin()]);
}

}  // namespace bsp::detail::graph
