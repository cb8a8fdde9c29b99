// Reads edge lists. Each partition parses its lines, and the master checks the files as a whole.
//
// The lines come from the table reader, which lists, decodes and splits the files. The cells do
// not, since an edge list is laxer than a table: each line may have its own delimiter and end with
// a comment, files may differ in width, and ids have more digits than a double holds.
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
  std::optional<std::string> ids;
  std::string source;

  void declare(Flags& flags);
  bool leads_both_ways() const { return undirected || traits.undirected; }
  bool says_text() const { return ids == "text"; }
  bool allows_text() const { return traits.text_ids && ids != "numbers"; }
  // Where ids are numbers. Throws an InputError if --source is none.
  std::optional<uint64_t> source_id() const;
};

struct Edges {
  PackedIds sources;
  PackedIds targets;
  std::vector<double> weights;  // Or none.
  PackedIds vertices;           // Those that were listed alone, and may have no edge.

  bool empty() const { return sources.empty() && vertices.empty(); }
  void append(const Edges& more);
  void trim();
};

// Rows whose ids are text, which the code calls names.
struct NamedEdges {
  std::vector<std::string> names;
  Edges edges;  // Its ids are places in `names`.
};

// The shape of the first row, which the other rows of its file must have too.
struct RowShape {
  uint64_t line = 0;  // 0 if there is none.
  uint32_t columns = 0;
  char delimiter = 0;  // Only with names, which may hold the other delimiters.
  // Its line could also be the header in which pandas numbers the columns.
  bool could_be_header = false;
};

// What a partition found in its part of one file. The master merges those of each file.
struct FileSummary {
  struct Line {
    uint64_t line = 0;
    std::string text;
  };
  struct Edge {
    uint64_t source = 0;
    uint64_t target = 0;
  };

  std::string path;
  // The first few lines of words above any row of numbers: titles, a header or rows of names.
  std::vector<Line> word_lines;
  RowShape numbered;
  RowShape named;                         // Of the rows below `word_lines`.
  std::optional<Line> ambiguous_comment;  // The first comment that could be a row of names.
  bool is_symmetric = false;              // These two are what KONECT's first line declares.
  bool counts_repeats = false;            // In the third column.
  bool has_lengths = false;               // Some weight is no date or Unix time.

  // Of the edges between numbers.
  std::vector<Edge> first_edges;  // Up to two.
  uint64_t edges = 0;
  bool could_be_index = true;  // The sources rise by one, and the third column could be ids.
  uint64_t edges_to_next = 0;  // If so: those whose target is the next source.
};

struct EdgeList {
  Edges edges;
  NamedEdges named;
  std::vector<FileSummary> summaries;
};

// How the whole input is read.
struct EdgeListFormat {
  std::string notes;  // Lines for the summary.
  bool is_symmetric = false;
  // If ids are text: those of the `word_lines` that are rows.
  std::optional<NamedEdges> named;
};

// Both throw an InputError with file, line and cause.
EdgeList read_edge_list(const Lines& lines, const GraphOptions& options);
// Takes the summaries of all partitions, in order.
EdgeListFormat check_files(const std::vector<FileSummary>& summaries, const GraphOptions& options);

}  // namespace bsp::detail::graph
