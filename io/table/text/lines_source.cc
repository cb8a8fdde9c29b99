// Whole lines, for an app that parses them itself. Every line end becomes one LF.
#include "io/table/plan/files.h"
#include "io/table/plan/plan_context.h"
#include "io/table/text/file_head.h"
#include "io/table/text/text_parser.h"

namespace bsp::io {
namespace {

// In pieces of a fixed size, which the compiler vectorises.
size_t count_line_feeds(std::string_view text) {
  constexpr size_t kPiece = 128;
  size_t count = 0;
  for (; text.size() >= kPiece; text.remove_prefix(kPiece)) {
    uint8_t in_piece = 0;
    for (size_t i = 0; i < kPiece; ++i) in_piece += text[i] == '\n' ? 1 : 0;
    count += in_piece;
  }
  return count + std::ranges::count(text, '\n');
}

class LinesParser final : public TextParser {
 public:
  using TextParser::TextParser;

  size_t parse(const TextBlock& block) override {
    if (pieces_.empty() || file_ != progress_.file) {
      file_ = progress_.file;
      pieces_.push_back({path_of(plan_, plan_.files(file_)), progress_.line, {}});
      if (pieces_.size() == 1) first_continues_ = progress_.report.has_start();
    }
    std::string& text = pieces_.back().text;
    if (text.capacity() < text.size() + block.owned && !text.empty()) {
      text.reserve(block.project(block.bytes_before, 0) - block.bytes_before + text.size());
    }
    const std::string_view lines = block.owned_lines();
    const size_t before = text.size();
    text += with_line_feeds(lines);
    const size_t count = count_line_feeds(std::string_view(text).substr(before));
    progress_.count_rows(count);
    progress_.line += count;
    return lines.size();
  }

  void finish() override {}

  size_t bytes_held() const override {
    size_t bytes = 0;
    for (const Lines::Piece& piece : pieces_) bytes += piece.text.size();
    return bytes;
  }

  void move_out(const proto::Layout&, uint64_t lines_before, PartitionInput& input) override {
    if (first_continues_) pieces_.front().first_line += lines_before;
    input.lines.pieces = std::move(pieces_);
  }

 private:
  std::vector<Lines::Piece> pieces_;
  uint32_t file_ = 0;
  bool first_continues_ = false;
};

bool wants_lines(PlanContext& context) {
  return context.plan.options().use() == proto::InputOptions::LINES;
}

}  // namespace

const TableSource kLinesSource{"lines", wants_lines, measure_files, new_parser<LinesParser>};

}  // namespace bsp::io
