#include <fmt/format.h>

#include <array>
#include <charconv>

#include "bsp/detail/graph/edge_list.h"
#include "runtime/sdk/graph/edge_rows.h"

namespace bsp::detail::graph {
namespace {

// Such as "% sym unweighted": how edges lead, and what the third column is.
void read_konect(const EdgeRow& row, std::string_view line, FileSummary& summary) {
  std::vector<std::string_view> words;
  split_line(line.substr(1), words);
  if (words.empty() || words.size() > 2) return;
  if (words[0] == "bip") {
    row.refuse(
        "this KONECT graph is bipartite, so an id in column 1 is another vertex than the same id "
        "in column 2; set them apart, and then give --undirected: "
        "awk '!/^%/ {$1 = 2 * $1; $2 = 2 * $2 + 1; print}' FILE");
  }
  if (words[0] != "sym" && words[0] != "asym") return;
  if (words.back() == "dynamic") {
    row.refuse(
        "this KONECT file lists edges as they come (+1) and go (-1); make a list of those that are "
        "there at one time, without this line");
  }
  summary.is_symmetric = words[0] == "sym";
  summary.counts_repeats = words.back() == "positive";
}

// If the lines are comments and then a problem, such as "p sp 9 20".
void refuse_dimacs(const Lines::Piece& piece) {
  std::vector<std::string_view> cells;
  std::string_view rest = piece.text;
  for (uint64_t number = piece.first_line; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.empty() || line == "c" || line.starts_with("c ") || line.starts_with("c\t")) continue;
    if (split_line(line, cells) != ' ' || cells.size() != 4 || cells[0] != "p") return;
    for (const std::string_view problem : {"sp", "edge", "edges", "col", "max", "min", "asn"}) {
      if (cells[1] == problem && is_number(cells[2]) && is_number(cells[3]))
        refuse(piece.path, number, kDimacsRefusal);
    }
    return;
  }
}

// Refuses a line that declares a format which is not read, and notes what KONECT's declares.
void read_declaration(const EdgeRow& row, std::string_view line, FileSummary& summary) {
  if (line.starts_with("%%MatrixMarket")) {
    row.refuse(
        "this is a Matrix Market file, whose line of sizes would be taken for an edge; remove "
        "this line and that one, and give --undirected if it is symmetric");
  }
  if (row.number() == 1 && line.starts_with('%')) read_konect(row, line, summary);
  const std::span<const std::string_view> cells = row.cells();
  if (cells.size() > 1 && (cells[0] == "*Vertices" || cells[0] == "*vertices")) {
    row.refuse(
        "this is a Pajek file, and no edge list; keep only the lines below *Arcs, or those below "
        "*Edges and give --undirected");
  }
}

constexpr ptrdiff_t kMaxIdBytes = 24;

// Reads up to kMaxIdBytes, eight digits at a time. Returns where the id ends, or null.
[[gnu::always_inline]] inline const char* read_digits(const char* at, uint64_t& id) {
  static constexpr std::array<uint64_t, 9> kPowers = {
      1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
  id = 0;
  for (const char* const start = at; at - start < kMaxIdBytes;) {
    uint64_t word = 0;
    std::memcpy(&word, at, sizeof word);
    word ^= 0x3030303030303030;
    const uint64_t others = (word | (word + 0x7676767676767676)) & 0x8080808080808080;
    const int digits = std::countr_zero(others) / 8;
    if (digits == 0) return at == start ? nullptr : at;
    word <<= 64 - 8 * digits;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    word = (word * 10000 + (word >> 32)) & 0xffffffff;
    if (at == start) {
      id = word;
    } else if (__builtin_mul_overflow(id, kPowers[digits], &id) ||
               __builtin_add_overflow(id, word, &id)) {
      return nullptr;
    }
    at += digits;
    if (digits < 8) return at;
  }
  return nullptr;
}

class PieceReader {
 public:
  PieceReader(const Lines::Piece& piece, const GraphOptions& options, Edges& edges,
              NamedRows& named)
      : options_(options),
        row_(piece.path, options),
        rest_(piece.text),
        line_(piece.first_line),
        edges_(edges),
        named_(named),
        summary_{piece.path} {}

  FileSummary read() && {
    const size_t first_edge = edges_.sources.size();
    const size_t first_weight = edges_.weights.size();
    while (!rest_.empty()) {
      const std::string_view line = rest_.substr(0, rest_.find('\n'));
      read_line(line);
      rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
      ++line_;
      const uint32_t columns = summary_.numbered.columns;
      if ((columns == 2 || columns == 3) && has_plain_columns(columns)) read_plain_rows();
    }
    describe_edges(first_edge);
    summary_.has_lengths |=
        std::any_of(edges_.weights.begin() + first_weight, edges_.weights.end(), could_be_length);
    return std::move(summary_);
  }

 private:
  bool has_plain_columns(uint32_t columns) const {
    const auto& [source, target, weight] = row_.columns();
    return source == 0 && target == 1 &&
           (!options_.columns || !weight || (weight == 2U && columns == 3));
  }

  // Nearly all rows are numbers with one character between them. It stops at any other.
  void read_plain_rows() {
    const bool has_third = summary_.numbered.columns == 3;
    const char* const end = rest_.end();
    const char* row = rest_.begin();
    uint64_t rows = 0;
    for (; end - row > 2 * (kMaxIdBytes + 1); ++rows) {
      uint64_t source = 0;
      uint64_t target = 0;
      const char* at = read_digits(row, source);
      if (at == nullptr) break;
      const char delimiter = *at;
      if (delimiter != ' ' && delimiter != '\t' && delimiter != ',' && delimiter != ';') break;
      at = read_digits(at + 1, target);
      if (at == nullptr || *at != (has_third ? delimiter : '\n')) break;
      if (has_third) at = read_plain_third(at + 1, end);
      if (at == nullptr) break;
      edges_.sources.push_back(source);
      edges_.targets.push_back(target);
      row = at + 1;
    }
    rest_ = {row, end};
    line_ += rows;
  }

  // Returns the line's end, or null.
  const char* read_plain_third(const char* at, const char* end) {
    if (*at < '0' || *at > '9') return nullptr;
    if (!row_.columns().weight) {
      while (*at >= '.' && *at <= '9') ++at;
      return *at == '\n' ? at : nullptr;
    }
    double weight = 0;
    const auto [stop, error] = std::from_chars(at, end, weight);
    if (error != std::errc() || *stop != '\n') return nullptr;
    edges_.weights.push_back(weight);
    return stop;
  }

  void read_line(std::string_view line) {
    row_.read(line_, line);
    if (summary_.numbered.line == 0 || row_.cells().empty()) read_declaration(row_, line, summary_);
    if (row_.cells().empty()) return note_comment(line);
    if (summary_.numbered.line != 0 || !has_words()) return read_numbers();
    if (summary_.word_lines.size() <= kMaxTopLines) {
      summary_.word_lines.push_back({line_, std::string(line)});
    } else if (options_.allows_text()) {
      named_.add(row_, summary_);
    }
  }

  // Names may start with the sign of a comment, as hashtags do.
  void note_comment(std::string_view line) {
    if (summary_.ambiguous_comment || summary_.numbered.line != 0) return;
    std::vector<std::string_view> cells;
    split_line(line, cells, /*is_text=*/true);
    if (cells.size() > 1 && !names_both_ends(cells))
      summary_.ambiguous_comment = {line_, std::string(line)};
  }

  // A line with a number in the place of either id is a row of numbers, however bad.
  bool has_words() const {
    if (options_.says_text() || (line_ == 1 && options_.header == "yes")) return true;
    const std::span<const std::string_view> cells = row_.cells();
    if (could_be_header() && cells[0].empty()) return true;
    const auto has_number = [&](uint32_t column) {
      return column < cells.size() && is_number(cells[column]);
    };
    if (row_.is_vertex()) return !has_number(0);
    return !has_number(row_.columns().source) && !has_number(row_.columns().target);
  }

  bool could_be_header() const {
    return line_ == 1 && !options_.header && !row_.is_in_vertex_file() &&
           numbers_the_columns(row_.cells());
  }

  void read_numbers() {
    RowShape shape = row_.shape();
    shape.could_be_header = could_be_header();
    // With blanks or tabs, this is also how published graphs begin.
    if (shape.could_be_header && row_.delimiter() != ' ' && row_.delimiter() != '\t') {
      row_.refuse(kEdgeOrHeader);
    }
    if (row_.is_vertex()) {
      edges_.vertices.push_back(row_.id(0));
    } else {
      edges_.sources.push_back(row_.id(row_.columns().source));
      edges_.targets.push_back(row_.id(row_.columns().target));
      if (const std::optional<double> weight = row_.weight()) edges_.weights.push_back(*weight);
    }
    if (summary_.numbered.line == 0 && shape.columns > 2)
      third_is_id_ = parse_id(row_.cell(2)).has_value();
    check_same_shape(summary_.numbered, shape, summary_.path);
  }

  void describe_edges(size_t first) {
    const size_t end = edges_.sources.size();
    summary_.edges = end - first;
    for (size_t edge = first; edge < std::min(first + 2, end); ++edge)
      summary_.first_edges.push_back({edges_.sources[edge], edges_.targets[edge]});
    summary_.could_be_index = third_is_id_;
    for (size_t edge = first; edge < end && summary_.could_be_index; ++edge) {
      summary_.could_be_index = edges_.sources[edge] == edges_.sources[first] + (edge - first);
      summary_.edges_to_next += edges_.targets[edge] == edges_.sources[edge] + 1 ? 1 : 0;
    }
  }

  const GraphOptions& options_;
  EdgeRow row_;
  std::string_view rest_;
  uint64_t line_;
  bool third_is_id_ = false;
  Edges& edges_;
  NamedRows& named_;
  FileSummary summary_;
};

}  // namespace

void GraphOptions::declare(Flags& flags) {
  if (traits.from_source)
    flags.add("source", source, "The id of the vertex to start at").required();
  // Those are the vertex program's, and --source.
  for (const Flag& flag : flags) flags.load_ignores({flag.name()});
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
    throw InputError(fmt::format("--source: {} is no vertex id: the input's are whole numbers",
                                 excerpt(source)));
  return id;
}

void Edges::append(const Edges& more) {
  sources.append(more.sources);
  targets.append(more.targets);
  weights.insert(weights.end(), more.weights.begin(), more.weights.end());
  vertices.append(more.vertices);
}

void Edges::trim() {
  sources.trim();
  targets.trim();
  weights.shrink_to_fit();
  vertices.trim();
}

EdgeList read_edge_list(const Lines& lines, const GraphOptions& options) {
  EdgeList list;
  NamedRows named(options, list.named);
  for (const Lines::Piece& piece : lines.pieces) {
    refuse_dimacs(piece);
    list.summaries.push_back(PieceReader(piece, options, list.edges, named).read());
  }
  list.named.edges.trim();
  list.edges.trim();
  return list;
}

}  // namespace bsp::detail::graph
