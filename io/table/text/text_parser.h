// The part of a Parser that all line-based formats share: it fetches the text of a segment.
#pragma once

#include <algorithm>

#include "io/table/source/table_source.h"
#include "io/table/text/splitter.h"

namespace bsp::io {

class TextWindow;

// Whole lines from a TextWindow.
struct TextBlock {
  std::string_view text;
  uint64_t offset = 0;   // In the text of the file.
  size_t owned = 0;      // Records that start before this place are the parser's.
  bool is_last = false;  // No more text can be had for a record that is unfinished.
  // The partition's bytes before this block, and in all: for sizing arrays once.
  uint64_t bytes_before = 0;
  uint64_t bytes_expected = 0;

  std::string_view owned_lines() const { return text.substr(0, next_line(text, owned - 1)); }
  // What `count` will probably be in the end, if it was reached at the place `at`.
  size_t project(size_t count, size_t at) const {
    const double share =
        static_cast<double>(bytes_expected) / std::max<uint64_t>(1, bytes_before + at);
    return count * std::max(share * 1.05, 1.25) + 1;
  }
};

class TextParser : public Parser {
 public:
  explicit TextParser(const ParserSetup& setup)
      : plan_(setup.plan),
        progress_(setup.progress),
        storage_(setup.storage.files),
        block_{.bytes_expected = setup.bytes_expected} {}

  // Without a start, it guesses that the first line at or after the cut begins a record.
  void read(const Segment& segment, std::optional<uint64_t> start) override;

 protected:
  // Takes some records from the block's start, and returns their bytes: 0 if it needs more text.
  virtual size_t parse(const TextBlock& block) = 0;
  // Makes every line end one LF. The result is valid until the next call.
  std::string_view with_line_feeds(std::string_view lines);

  const proto::InputPlan& plan_;
  ParseProgress& progress_;
  size_t preferred_block_bytes_ = 0;

 private:
  void read_records(TextWindow& window);

  Storage& storage_;
  TextBlock block_;
  std::string converted_;
};

}  // namespace bsp::io
