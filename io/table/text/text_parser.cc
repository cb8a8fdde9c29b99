#include "io/table/text/text_parser.h"

#include "io/table/text/text_window.h"

namespace bsp::io {

void TextParser::read(const Segment& segment, std::optional<uint64_t> start) {
  proto::SurveyReport& report = progress_.report;
  if (start == kEndOfFile) return report.set_end(kEndOfFile);
  const proto::InputFile& file = plan_.files(segment.file);
  TextWindow window(open_unchanged(storage_, plan_, file), plan_, file);
  window.prefer_reads_of(preferred_block_bytes_);
  progress_.file = segment.file;
  progress_.line = segment.continues ? 1 : file.lines_before() + 1;
  progress_.set_guessing(!start);
  if (start ? window.start_at(*start, segment.end)
            : window.start_after_cut(segment.begin, segment.end)) {
    if (segment.continues) report.set_start(window.offset());
    read_records(window);
    const bool at_end = window.lines().empty() && window.holds_last_line();
    report.set_stop(at_end ? kEndOfFile : window.offset());
    report.set_last_file_lines(progress_.line - 1);
  }
  if (segment.continues) report.set_end(window.end());
  window.close();
  std::string().swap(converted_);
}

std::string_view TextParser::with_line_feeds(std::string_view lines) {
  if (lines.find('\r') == std::string_view::npos) return lines;
  converted_.clear();
  for (size_t at = 0; (at = lines.find('\r')) != std::string_view::npos;) {
    converted_.append(lines.substr(0, at));
    lines.remove_prefix(at + 1);
    if (!lines.starts_with('\n')) converted_.push_back('\n');
  }
  return converted_.append(lines);
}

void TextParser::read_records(TextWindow& window) {
  block_.is_last = false;
  while (window.offset() < window.end()) {
    if (window.lines().empty() && !window.extend()) {
      if (!window.holds_last_line()) progress_.fatal_line(progress_.line);
      return;
    }
    block_.text = window.lines();
    block_.offset = window.offset();
    block_.owned = std::min<uint64_t>(block_.text.size(), window.end() - window.offset());
    const size_t taken = parse(block_);
    window.consume(taken);
    block_.bytes_before += taken;
    block_.is_last = taken == 0 && !window.extend();
    if (progress_.take_false_start()) {
      progress_.report.Clear();
      progress_.line = 1;
      if (window.offset() < window.end()) progress_.report.set_start(window.offset());
    }
  }
}

}  // namespace bsp::io
