// Whole lines, for an app that parses them itself. Every line end becomes one LF.
#include "io/table/plan/files.h"
#include "io/table/plan/source.h"
#include "io/table/text/splitter.h"
#include "io/table/text/text_parser.h"
#include "io/table/text/text_window.h"

namespace bsp::io {
namespace {

void append_with_line_feeds(std::string_view lines, std::string& text) {
  for (size_t at = 0; (at = lines.find('\r')) != std::string_view::npos;) {
    text.append(lines.substr(0, at));
    lines.remove_prefix(at + 1);
    if (!lines.starts_with('\n')) text.push_back('\n');
  }
  text.append(lines);
}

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

  size_t parse(const Block& block) override {
    if (pieces_.empty() || file_ != progress_.file) {
      file_ = progress_.file;
      pieces_.push_back({path_of(plan_, plan_.files(file_)), progress_.line, {}});
      if (pieces_.size() == 1) first_continues_ = progress_.report.has_start();
    }
    std::string& text = pieces_.back().text;
    if (text.capacity() < text.size() + block.owned && !text.empty()) {
      text.reserve(block.project(block.bytes_before, 0) - block.bytes_before + text.size());
    }
    const std::string_view lines = block.text.substr(0, next_line(block.text, block.owned - 1));
    const size_t before = text.size();
    append_with_line_feeds(lines, text);
    const size_t count = count_line_feeds(std::string_view(text).substr(before));
    progress_.count_rows(count);
    progress_.line += count;
    return lines.size();
  }

  void finish() override {}

  size_t bytes_held() const override {
    size_t bytes = 0;
    for (const TextPiece& piece : pieces_) bytes += piece.text.size();
    return bytes;
  }

  void move_out(const proto::Layout&, uint64_t lines_before, Rows& rows) override {
    if (first_continues_) pieces_.front().first_line += lines_before;
    rows.pieces = std::move(pieces_);
  }

 private:
  std::vector<TextPiece> pieces_;
  uint32_t file_ = 0;
  bool first_continues_ = false;
};

void plan(PlanContext& context) {
  context.for_each_first_line([](int, const FileHead&) {});
}

std::unique_ptr<Parser> make_parser(const ParserSetup& setup) {
  return std::make_unique<LinesParser>(setup);
}

}  // namespace

Format lines_format() { return {"lines", Format::Kind::kNotATable, nullptr, plan, make_parser}; }

}  // namespace bsp::io
