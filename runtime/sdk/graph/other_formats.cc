#include "other_formats.h"

namespace bsp::detail::graph {
namespace {

bool are_numbers(std::span<const std::string_view> cells) {
  return std::ranges::all_of(cells, is_number);
}

// Such as "% sym unweighted": how edges lead, and what the third column is.
void read_konect(const Row& row, std::string_view line, Stretch& stretch) {
  std::vector<std::string_view> words;
  split_line(line.substr(1), words);
  if (words.empty() || words.size() > 2) return;
  if (words[0] == "bip") {
    row.refuse(
        "this KONECT graph is bipartite, so an id in column 1 is another vertex than the same id "
        "in "
        "column 2; set them apart, and then give --undirected: "
        "awk '!/^%/ {$1 = 2 * $1; $2 = 2 * $2 + 1; print}' FILE");
  }
  if (words[0] != "sym" && words[0] != "asym") return;
  if (words.back() == "dynamic") {
    row.refuse(
        "this KONECT file lists edges as they come (+1) and go (-1); make a list of those that are "
        "there at one time, without this line");
  }
  stretch.is_symmetric = words[0] == "sym";
  stretch.counts_repeats = words.back() == "positive";
}

}  // namespace

bool is_dimacs_edge(std::span<const std::string_view> cells) {
  return ((cells.size() == 4 && cells[0] == "a") || (cells.size() == 3 && cells[0] == "e")) &&
         are_numbers(cells.subspan(1));
}

void refuse_dimacs(const Lines::Piece& piece) {
  std::vector<std::string_view> cells;
  std::string_view rest = piece.text;
  for (uint64_t number = piece.first_line; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.empty() || line == "c" || line.starts_with("c ") || line.starts_with("c\t")) continue;
    if (split_line(line, cells) != ' ' || cells.size() != 4 || cells[0] != "p") return;
    for (const std::string_view problem : {"sp", "edge", "edges", "col", "max", "min", "asn"}) {
      if (cells[1] == problem && are_numbers(std::span(cells).subspan(2)))
        refuse(piece.path, number, kDimacsRefusal);
    }
    return;
  }
}

void read_declaration(const Row& row, std::string_view line, Stretch& stretch) {
  if (line.starts_with("%%MatrixMarket")) {
    row.refuse(
        "this is a Matrix Market file, whose line of sizes would be taken for an edge; remove "
        "this line and that one, and give --undirected if it is symmetric");
  }
  if (row.number() == 1 && line.starts_with('%')) read_konect(row, line, stretch);
  const std::span<const std::string_view> cells = row.cells();
  if (cells.size() > 1 && (cells[0] == "*Vertices" || cells[0] == "*vertices")) {
    row.refuse(
        "this is a Pajek file, and no edge list; keep only the lines below *Arcs, or those below "
        "*Edges and give --undirected");
  }
}

}  // namespace bsp::detail::graph
