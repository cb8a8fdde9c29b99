#include "io/table/edges/edge_builder.h"

#include <utility>

namespace bsp::io::edges {
namespace {

// False for a weight that looks like a date or a Unix time.
bool could_be_length(double weight) {
  constexpr double kFirstDate = 1900'01'01;
  constexpr double kLastDate = 2100'12'31;
  constexpr double kSecondsAt1980 = 315'532'800;
  const bool is_date = weight >= kFirstDate && weight <= kLastDate && weight == std::trunc(weight);
  return !is_date && weight < kSecondsAt1980;
}

// Makes `row` the first if there is none yet. False if it is unlike the first, which
// agree_on_format() refuses, since only it knows the numbers of both lines.
bool note_shape(RowShape& first, const RowShape& row, FileReport& file) {
  if (first.line() == 0) first = row;
  if (row.columns() != first.columns() ||
      (row.delimiter() != first.delimiter() && row.columns() > 1))
    *file.mutable_unlike() = row;
  return !file.has_unlike();
}

}  // namespace

void EdgeBuilder::add_numbers(const EdgeRow& row, FileReport& file) {
  detail::graph::Edges& edges = table_.edges;
  if (row.is_vertex()) {
    edges.vertices.push_back(row.id(0));
  } else {
    const uint64_t source = row.id(row.columns().source);
    edges.targets.push_back(row.id(row.columns().target));
    edges.sources.push_back(source);
    if (const std::optional<double> weight = row.weight()) edges.weights.push_back(*weight);
    if (!file.has_numbered() && row.cells().size() > 2)
      file.set_could_be_index(parse_id(row.cell(2)).has_value());
  }
  note_shape(*file.mutable_numbered(), row.shape(/*is_named=*/false), file);
}

void EdgeBuilder::add_names(const EdgeRow& row, FileReport& file) {
  if (!note_shape(*file.mutable_named(), row.shape(/*is_named=*/true), file)) return;
  auto& [names, edges] = table_.named;
  if (row.is_vertex()) return edges.vertices.push_back(place_of(row, 0));
  const size_t known = names.size();
  edges.sources.push_back(place_of(row, row.columns().source));
  edges.targets.push_back(place_of(row, row.columns().target));
  if (names.size() > known && options_.header() != "no" && names_both_ends(row.cells()))
    row.refuse("this header stands below rows; remove it, or say --header no if it is an edge");
  if (const std::optional<double> weight = row.weight()) {
    edges.weights.push_back(*weight);
    if (could_be_length(*weight)) file.set_has_lengths(true);
  }
}

uint64_t EdgeBuilder::place_of(const EdgeRow& row, uint32_t column) {
  const std::string_view cell = row.cell(column);
  if (const auto found = places_.find(cell); found != places_.end()) return found->second;
  table_.named.names.emplace_back(row.name(column, scratch_));
  return places_.emplace(cell, places_.size()).first->second;
}

void EdgeBuilder::end_file(FileReport& file) {
  const auto& [sources, targets, weights, vertices] = table_.edges;
  const size_t first = std::exchange(first_edge_, sources.size());
  file.set_edges(sources.size() - first);
  for (size_t at = first; at < std::min(first + 2, sources.size()); ++at) {
    FileReport::Edge& edge = *file.add_first_edges();
    edge.set_source(sources[at]);
    edge.set_target(targets[at]);
  }
  for (size_t at = first; at < sources.size() && file.could_be_index(); ++at) {
    file.set_could_be_index(sources[at] == sources[first] + (at - first));
    if (targets[at] == sources[at] + 1) file.set_edges_to_next(file.edges_to_next() + 1);
  }
  if (std::any_of(weights.begin() + std::exchange(first_weight_, weights.size()), weights.end(),
                  could_be_length))
    file.set_has_lengths(true);
}

void EdgeBuilder::finish() {
  table_.edges.trim();
  table_.named.edges.trim();
  places_ = decltype(places_)();
}

size_t EdgeBuilder::bytes_held() const {
  size_t bytes = 0;
  for (const std::string& name : table_.named.names) bytes += sizeof(std::string) + name.size();
  for (const auto* edges : {&table_.edges, &table_.named.edges}) {
    bytes += edges->sources.bytes_held() + edges->targets.bytes_held() +
             edges->vertices.bytes_held() + edges->weights.size() * sizeof(double);
  }
  return bytes;
}

}  // namespace bsp::io::edges
