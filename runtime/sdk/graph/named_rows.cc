#include "named_rows.h"

#include <cmath>

#include "headers.h"

namespace bsp::detail::graph {
namespace {

std::string with_single_quotes(std::string_view cell) {
  std::string name;
  for (size_t at = 0; at < cell.size(); at += cell.substr(at).starts_with("\"\"") ? 2 : 1)
    name += cell[at];
  return name;
}

}  // namespace

void NamedRows::add(const Row& row, Stretch& stretch) {
  FirstRow shape = row.shape();
  shape.delimiter = row.delimiter();
  check_like(stretch.named, shape, stretch.path);
  if (row.is_vertex()) return out_.edges.vertices.push_back(place_of(row, 0));
  const size_t known = out_.names.size();
  out_.edges.sources.push_back(place_of(row, row.columns().source));
  out_.edges.targets.push_back(place_of(row, row.columns().target));
  if (out_.names.size() > known && options_.header != "no" && names_both_ends(row.cells()))
    row.refuse("this header stands below rows; remove it, or say --header no if it is an edge");
  if (const std::optional<double> weight = row.weight()) {
    out_.edges.weights.push_back(*weight);
    stretch.has_lengths |= could_be_length(*weight);
  }
}

uint64_t NamedRows::place_of(const Row& row, uint32_t column) {
  const std::string_view cell = row.cell(column);
  if (const auto found = places_.find(cell); found != places_.end()) return found->second;
  if (cell.empty()) row.refuse("a vertex has no name");
  out_.names.push_back(with_single_quotes(cell));
  return places_.emplace(cell, out_.names.size() - 1).first->second;
}

bool could_be_length(double weight) {
  constexpr double kFirstDate = 1900'01'01;
  constexpr double kLastDate = 2100'12'31;
  constexpr double kSecondsAt1980 = 315'532'800;
  const bool is_date = weight >= kFirstDate && weight <= kLastDate && weight == std::trunc(weight);
  return !is_date && weight < kSecondsAt1980;
}

}  // namespace bsp::detail::graph
