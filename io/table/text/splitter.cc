#include "io/table/text/splitter.h"

#include "io/table/columns/cells.h"
#include "io/table/columns/scan.h"
#include "io/table/text/text_window.h"

namespace bsp::io {
namespace {

uint32_t past_line_end(std::string_view text, uint32_t at) {
  return skip_line_end(text.data() + at, text.end()) - text.data();
}

// The next quote or line end.
uint32_t find_stop(std::string_view text, uint32_t at) {
  uint32_t unused[2] = {};
  uint32_t* past_limit = unused + 1;
  return scan_cells(text, at, '"', '"', '"', past_limit, unused);
}

// For a quote after an opening one, at which the search ends.
bool follows_odd_backslashes(std::string_view text, uint32_t at) {
  return (at - text.find_last_not_of('\\', at - 1)) % 2 == 0;
}

// From just past an opening quote to just past the closing one, or to the end of the text.
uint32_t skip_quoted(std::string_view text, uint32_t at, bool has_backslashes, uint32_t& lines) {
  while (at < text.size()) {
    at = find_stop(text, at);
    if (text[at] != '"') {
      at = past_line_end(text, at);
      ++lines;
    } else if (has_backslashes && follows_odd_backslashes(text, at)) {
      ++at;
    } else if (text[at + 1] == '"') {
      at += 2;
    } else {
      return at + 1;
    }
  }
  return at;
}

}  // namespace

uint32_t next_line(std::string_view text, uint32_t at) {
  while (text[at = find_stop(text, at)] == '"') ++at;
  return past_line_end(text, at);
}

size_t Splitter::room(size_t max_cells) { return max_cells + 2 + kScanSlack; }

// Like scan_cells(), for any delimiter.
uint32_t Splitter::scan(std::string_view text, uint32_t at, uint32_t*& out,
                        const uint32_t* limit) const {
  if (delimiter_.empty()) return find_stop(text, at);
  const bool blank_runs = delimiter_ == kBlankRuns;
  if (delimiter_.size() == 1 && !blank_runs) {
    return scan_cells(text, at, delimiter_[0], delimiter_[0], '"', out, limit);
  }
  while (text[at] != '"' && !is_line_end(text[at])) {
    if (blank_runs && is_blank(text[at])) {
      const bool leads = at == out[-1];
      while (is_blank(text[at])) ++at;
      if (!leads && !is_line_end(text[at]) && out <= limit) *out++ = at;
    } else if (text[at] == delimiter_[0] && text.substr(at).starts_with(delimiter_)) {
      at += delimiter_.size();
      if (out <= limit) *out++ = at;
    } else {
      ++at;
    }
  }
  return at;
}

bool Splitter::ends_cell(std::string_view text, uint32_t at) const {
  for (;; ++at) {
    if (is_line_end(text[at])) return true;
    if (!delimiter_.empty() && text.substr(at).starts_with(delimiter_)) return true;
    if (!is_blank(text[at])) return false;
    if (delimiter_ == kBlankRuns) return true;
  }
}

Record Splitter::split(std::string_view text, uint32_t at, uint32_t* starts,
                       size_t max_cells) const {
  Record record;
  uint32_t* out = starts;
  const uint32_t* limit = starts + max_cells;
  // Files that were joined with `cat` have byte-order marks in the middle.
  if (text.substr(at).starts_with(kByteOrderMark)) at += kByteOrderMark.size();
  *out++ = at;
  while (text[at = scan(text, at, out, limit)] == '"') {
    uint32_t before = at++;
    while (before > out[-1] && is_blank(text[before - 1])) --before;
    if (before != out[-1] || out > limit || quotes_ == proto::Dialect::NONE) continue;
    at = skip_quoted(text, at, quotes_ == proto::Dialect::BACKSLASH, record.lines);
    if (at < text.size() && ends_cell(text, at)) continue;
    return {at < text.size() ? Record::Flaw::kTextAfterQuote : Record::Flaw::kOpenQuote,
            static_cast<uint32_t>(out - starts), next_line(text, starts[0])};
  }
  record.cells = out - starts;
  record.next = past_line_end(text, at);
  *out = at + gap();
  // Past the limit quotes went unseen, and where the limit fell depends on the scanner's blocks.
  if (out > limit) return {Record::Flaw::kNone, record.cells, next_line(text, starts[0])};
  return record;
}

}  // namespace bsp::io
