// What the reader gives to a plugin for one partition.
#pragma once

#include <charconv>
#include <cmath>

#include "bsp/detail/graph/ids.h"
#include "bsp/table.h"

namespace bsp::detail {
namespace graph {

// The columns of an edge list. They are no Table, since ids have more digits than a double holds.
struct Edges {
  PackedIds sources;
  PackedIds targets;
  std::vector<double> weights;  // Or none.
  PackedIds vertices;           // Those that were listed alone, and may have no edge.

  bool empty() const { return sources.empty() && vertices.empty(); }
  void append(const Edges& more) {
    sources.append(more.sources);
    targets.append(more.targets);
    weights.insert(weights.end(), more.weights.begin(), more.weights.end());
    vertices.append(more.vertices);
  }
  void trim() {
    for (PackedIds* ids : {&sources, &targets, &vertices}) ids->trim();
    weights.shrink_to_fit();
  }
};

// Rows whose ids are text, which the code calls names.
struct NamedEdges {
  std::vector<std::string> names;
  Edges edges;  // Its ids are places in `names`.
};

// What holds for the whole edge list.
struct EdgeFormat {
  std::string notes;  // Lines for the summary.
  bool is_symmetric = false;
  // Set if ids are text: the rows that no partition could tell from titles and headers.
  std::optional<NamedEdges> top_rows;
};

struct EdgeTable {
  Edges edges;
  NamedEdges named;
  std::optional<EdgeFormat> format;  // Only in partition 0.
};

// The id in a cell, or in the value of --source.
inline std::optional<uint64_t> parse_id(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto parse_all = [text](auto& number) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end();
  };
  if (uint64_t id = 0; parse_all(id)) return id;
  // pandas and NumPy write 7.0 and 7.000e+00. A double or a spreadsheet must not have rounded it.
  double number = 0;
  if (!parse_all(number) || !(number >= 0 && number < 0x1p53) || number != std::trunc(number))
    return std::nullopt;
  const auto id = static_cast<uint64_t>(number);
  const size_t digits = std::ranges::count_if(text.substr(0, text.find_first_of("eE")),
                                              [](char c) { return c >= '0' && c <= '9'; });
  return digits >= std::to_string(id).size() ? std::optional(id) : std::nullopt;
}

}  // namespace graph

// The app's kInput says which of these are filled.
struct PartitionInput {
  Table table;
  Table validation;
  Lines lines;
  graph::EdgeTable edges;
};

}  // namespace bsp::detail
