#include "bsp/detail/graph/edge_list.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <span>

#include "cells.h"

namespace bsp::detail::graph {
namespace {

constexpr ptrdiff_t kMostIdBytes = 24;

// Reads up to kMostIdBytes, eight digits at a time. Returns where the id ends, or null.
[[gnu::always_inline]] inline const char* read_digits(const char* at, uint64_t& id) {
  static constexpr std::array<uint64_t, 9> kPowers = {
      1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
  id = 0;
  for (const char* const start = at; at - start < kMostIdBytes;) {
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

// LDBC's list of vertices, which may have further columns.
bool is_vertex_file(const std::filesystem::path& path) {
  const std::filesystem::path ending = path.extension();
  const bool is_compressed = ending == ".gz" || ending == ".zst" || ending == ".bz2";
  return (is_compressed ? path.stem().extension() : ending) == ".v";
}

// pandas calls the columns that have no names 0, 1 and so on, and leaves a gap above its index.
bool numbers_the_columns(std::span<const std::string_view> cells) {
  if (cells[0].empty()) cells = cells.subspan(1);
  for (size_t column = 0; column < cells.size(); ++column) {
    if (cells[column] != std::to_string(column)) return false;
  }
  return cells.size() > 1;
}

class PieceReader {
 public:
  PieceReader(const Lines::Piece& piece, const GraphOptions& options, Edges& edges)
      : options_(options),
        columns_(Columns::of(options)),
        is_vertex_file_(is_vertex_file(piece.path)),
        rest_(piece.text),
        line_(piece.first_line),
        edges_(edges),
        stretch_{piece.path} {}

  Stretch read() && {
    while (!rest_.empty()) {
      const std::string_view line = rest_.substr(0, rest_.find('\n'));
      read_line(line);
      rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
      ++line_;
      if (!options_.columns && (stretch_.columns == 2 || stretch_.columns == 3)) read_plain_rows();
    }
    return std::move(stretch_);
  }

 private:
  // Nearly all rows are numbers with one character between them. It stops at any other.
  void read_plain_rows() {
    const bool has_third = stretch_.columns == 3;
    const char* const end = rest_.end();
    const char* row = rest_.begin();
    uint64_t rows = 0;
    for (; end - row > 2 * (kMostIdBytes + 1); ++rows) {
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
    if (!columns_.weight) {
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
    if (line.starts_with("%%MatrixMarket")) {
      fail(
          "this is a Matrix Market file, whose line of sizes would be taken for an edge; remove "
          "this line and that one, and give --undirected if it is symmetric");
    }
    split_line(line, cells_);
    if (cells_.empty()) return;
    if (stretch_.first_row == 0 && is_heading()) {
      if (stretch_.headings.size() <= kMostHeadings)
        stretch_.headings.push_back({line_, std::string(line)});
      return;
    }
    if (could_be_header()) doubt(line);
    if (is_vertex_file_) cells_.resize(1);
    if (cells_.size() == 1) {
      edges_.vertices.push_back(id_in(0));
    } else {
      read_edge();
    }
    if (stretch_.first_row == 0) {
      stretch_.first_row = line_;
      stretch_.columns = cells_.size();
    }
    if (cells_.size() != stretch_.columns) fail(other_columns(cells_.size(), stretch_));
  }

  bool could_be_header() const {
    return line_ == 1 && !options_.header && !is_vertex_file_ && numbers_the_columns(cells_);
  }

  // With blanks or tabs, this is how published graphs begin.
  void doubt(std::string_view line) {
    stretch_.could_have_header = true;
    if (line.find_first_of(",;|") == std::string_view::npos) return;
    fail(fmt::format(
        "{} could be an edge, or the header that pandas writes; say --header no or --header yes",
        excerpt(line)));
  }

  // A line with a number in the place of either id is a row, however bad.
  bool is_heading() const {
    if (options_.header == "no") return false;
    if (line_ == 1 && options_.header == "yes") return true;
    if (could_be_header() && cells_[0].empty()) return true;
    const auto is_number = [&](uint32_t column) {
      return column < cells_.size() && cells_[column].find_first_of("+-.0123456789") == 0;
    };
    return !is_number(columns_.source) && !is_number(columns_.target) &&
           !(cells_.size() == 1 && is_number(0));
  }

  void read_edge() {
    edges_.sources.push_back(id_in(columns_.source));
    edges_.targets.push_back(id_in(columns_.target));
    if (!columns_.weight || (!options_.columns && cells_.size() == 2)) return;
    const std::string_view text = cell(*columns_.weight);
    const std::optional<double> weight = parse_weight(text);
    if (!weight || !std::isfinite(*weight)) {
      fail(fmt::format("{} is no weight such as 1234.5; --columns 1,2 reads no weights",
                       excerpt(text)));
    }
    if (*weight < 0 && options_.traits.least_first)
      fail(fmt::format("the weight {} is negative, and this app takes none below 0", *weight));
    edges_.weights.push_back(*weight);
  }

  std::string_view cell(uint32_t column) const {
    if (column >= cells_.size())
      fail(fmt::format("--columns names column {}, which this line lacks", column + 1));
    return cells_[column];
  }

  uint64_t id_in(uint32_t column) const {
    const std::optional<uint64_t> id = parse_id(cell(column));
    if (!id) fail(no_id(cell(column)));
    return *id;
  }

  [[noreturn]] void fail(std::string_view cause) const { refuse(stretch_.path, line_, cause); }

  const GraphOptions& options_;
  const Columns columns_;
  const bool is_vertex_file_;
  std::string_view rest_;
  uint64_t line_;
  std::vector<std::string_view> cells_;
  Edges& edges_;
  Stretch stretch_;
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
                            : "The columns of source and target (default 1,2)");
  flags.add("header", header, "Whether each file's first line is one (default: if it has words)")
      .one_of({"yes", "no"});
}

std::optional<uint64_t> GraphOptions::source_id() const {
  if (!traits.from_source) return std::nullopt;
  const std::optional<uint64_t> id = parse_id(source);
  if (!id) throw InputError("--source: " + no_id(source));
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
  for (const Lines::Piece& piece : lines.pieces)
    list.stretches.push_back(PieceReader(piece, options, list.edges).read());
  list.edges.trim();
  return list;
}

}  // namespace bsp::detail::graph
