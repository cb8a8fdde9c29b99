// Reads edge lists: each partition its lines, and the master what only all of them can show.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bsp/detail/graph/ids.h"
#include "bsp/flags.h"
#include "bsp/graph_traits.h"
#include "bsp/table.h"

namespace bsp::detail::graph {

// The options that all vertex programs have.
struct GraphOptions {
  GraphTraits traits;
  bool undirected = false;
  std::optional<std::string> columns;
  std::optional<std::string> header;
  std::string source;

  void declare(Flags& flags);
  bool leads_both_ways() const { return undirected || traits.undirected; }
  // Throws an InputError if --source is no id.
  std::optional<uint64_t> source_id() const;
};

struct Edges {
  PackedIds sources;
  PackedIds targets;
  std::vector<double> weights;  // Or none.
  PackedIds vertices;           // Those that were listed alone, and may have no edge.

  void append(const Edges& more);
  void trim();
};

// What one partition's lines of one file were like.
struct Stretch {
  struct Heading {
    uint64_t line = 0;
    std::string text;
  };

  std::string path;
  std::vector<Heading> headings;   // Lines of words before the first row.
  uint64_t first_row = 0;          // Its line, or 0 if there is none.
  uint32_t columns = 0;            // Of every row.
  bool could_have_header = false;  // Its first line was read as an edge, but numbers the columns.
};

struct EdgeList {
  Edges edges;
  std::vector<Stretch> stretches;
};

// Both throw an InputError with file, line and cause.
EdgeList read_edge_list(const Lines& lines, const GraphOptions& options);
// Takes all stretches in order, and returns lines for the summary that say how they were read.
std::string check_stretches(const std::vector<Stretch>& stretches, const GraphOptions& options);

}  // namespace bsp::detail::graph
