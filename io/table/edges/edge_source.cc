// Edge lists as text. They are laxer than delimited text: each line may have its own delimiter and
// end with a comment, and files may differ in width.
#include <array>
#include <charconv>

#include "io/table/edges/edge_builder.h"
#include "io/table/text/file_head.h"
#include "io/table/text/text_parser.h"

namespace bsp::io {
namespace edges {
namespace {

// Such as "% sym unweighted": how edges lead, and what the third column is.
void read_konect(const EdgeRow& row, std::string_view line, FileReport& file) {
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
  file.set_is_symmetric(words[0] == "sym");
  file.set_counts_repeats(words.back() == "positive");
}

// If the lines are comments and then a problem, such as "p sp 9 20".
void refuse_dimacs(std::string_view path, uint64_t number, std::string_view rest) {
  std::vector<std::string_view> cells;
  for (; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.empty() || line == "c" || line.starts_with("c ") || line.starts_with("c\t")) continue;
    if (split_line(line, cells) != ' ' || cells.size() != 4 || cells[0] != "p") return;
    for (const std::string_view problem : {"sp", "edge", "edges", "col", "max", "min", "asn"}) {
      if (cells[1] == problem && is_number(cells[2]) && is_number(cells[3]))
        throw BadLine(path, number, kDimacsRefusal);
    }
    return;
  }
}

// Refuses a line that declares a format which is not read, and notes what KONECT's declares.
void read_declaration(const EdgeRow& row, std::string_view line, FileReport& file) {
  if (line.starts_with("%%MatrixMarket")) {
    row.refuse(
        "this is a Matrix Market file, whose line of sizes would be taken for an edge; remove "
        "this line and that one, and give --undirected if it is symmetric");
  }
  if (row.is_first_line() && line.starts_with('%')) read_konect(row, line, file);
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

class EdgeParser final : public TextParser {
 public:
  using TextParser::TextParser;

  void read(const Segment& segment, std::optional<uint64_t> start) override {
    file_ = progress_.report.add_edge_files();
    file_->set_path(path_of(plan_, plan_.files(segment.file)));
    row_.emplace(file_->path(), options_, segment.continues);
    TextParser::read(segment, start);
    builder_.end_file(*file_);
  }

  void finish() override { builder_.finish(); }
  size_t bytes_held() const override { return builder_.bytes_held(); }
  void move_out(const proto::Layout&, uint64_t, PartitionInput& input) override {
    input.edges = builder_.move_out();
  }

 private:
  // Every line counts as a row, since the size of the graph's samples follows from their number.
  size_t parse(const TextBlock& block) override {
    const std::string_view lines = block.owned_lines();
    const uint64_t first_line = progress_.line;
    rest_ = with_line_feeds(lines);
    try {
      if (!progress_.report.has_fatal_line()) read_lines();
    } catch (const BadLine& bad) {
      progress_.fatal_line(bad.line, bad.cause);
    }
    progress_.line += std::ranges::count(rest_, '\n');
    progress_.count_rows(progress_.line - first_line);
    return lines.size();
  }

  void read_lines() {
    if (progress_.line == 1) refuse_dimacs(file_->path(), progress_.line, rest_);
    while (!rest_.empty() && !file_->has_unlike()) {
      const std::string_view line = rest_.substr(0, rest_.find('\n'));
      read_line(line);
      rest_.remove_prefix(line.size() + 1);
      ++progress_.line;
      const uint32_t columns = file_->numbered().columns();
      if ((columns == 2 || columns == 3) && has_plain_columns(columns)) read_plain_rows();
    }
  }

  bool has_plain_columns(uint32_t columns) const {
    const auto& [source, target, weight] = row_->columns();
    return source == 0 && target == 1 &&
           (!options_.has_columns() || !weight || (weight == 2U && columns == 3));
  }

  // Nearly all rows are numbers with one character between them. It stops at any other.
  void read_plain_rows() {
    const bool has_third = file_->numbered().columns() == 3;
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
    progress_.line += rows;
  }

  // Returns the line's end, or null.
  const char* read_plain_third(const char* at, const char* end) {
    if (*at < '0' || *at > '9') return nullptr;
    if (!row_->columns().weight) {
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
    row_->read(progress_.line, line);
    if (!file_->has_numbered() || row_->cells().empty()) read_declaration(*row_, line, *file_);
    if (row_->cells().empty()) return note_comment(line);
    if (file_->has_numbered() || !has_words()) {
      // With blanks or tabs, this is also how published graphs begin.
      if (row_->could_be_header() && !is_blank(row_->delimiter())) row_->refuse(kEdgeOrHeader);
      builder_.add_numbers(*row_, *file_);
    } else if (file_->word_lines_size() <= kMaxTopLines) {
      report(line, *file_->add_word_lines());
    } else if (options_.allows_text()) {
      builder_.add_names(*row_, *file_);
    }
  }

  // Names may start with the sign of a comment, as hashtags do.
  void note_comment(std::string_view line) {
    if (file_->has_ambiguous_comment() || file_->has_numbered()) return;
    std::vector<std::string_view> cells;
    split_line(line, cells, /*is_text=*/true);
    if (cells.size() > 1 && !names_both_ends(cells))
      report(line, *file_->mutable_ambiguous_comment());
  }

  void report(std::string_view line, proto::ReportedLine& reported) const {
    reported.set_line(progress_.line);
    reported.set_text(std::string(line));
  }

  // A line with a number in the place of either id is a row of numbers, however bad.
  bool has_words() const {
    if (options_.says_text() || (row_->is_first_line() && options_.header() == "yes")) return true;
    const std::span<const std::string_view> cells = row_->cells();
    if (row_->could_be_header() && cells[0].empty()) return true;
    const auto has_number = [&](uint32_t column) {
      return column < cells.size() && is_number(cells[column]);
    };
    if (row_->is_vertex()) return !has_number(0);
    return !has_number(row_->columns().source) && !has_number(row_->columns().target);
  }

  const Options& options_ = plan_.options().edges();
  EdgeBuilder builder_{options_};
  detail::graph::Edges& edges_ = builder_.numbered();
  FileReport* file_ = nullptr;
  std::optional<EdgeRow> row_;
  std::string_view rest_;  // Of the current block.
};

bool wants_edges(PlanContext& context) { return context.plan.options().has_edges(); }

}  // namespace
}  // namespace edges

const TableSource kEdgesSource{"edges", edges::wants_edges, measure_files,
                               new_parser<edges::EdgeParser>};

}  // namespace bsp::io
