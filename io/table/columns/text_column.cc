#include "io/table/columns/text_column.h"

#include <algorithm>
#include <utility>

#include "io/table/columns/categories.h"
#include "io/table/columns/for_each_match.h"
#include "io/table/columns/limits.h"
#include "io/table/input.h"

namespace bsp::io {
namespace {

// When sampling, the partitions together keep a quarter more than the limit.
size_t allowance(size_t limit, proto::ColumnMode mode, uint32_t partitions) {
  return mode == proto::AS_SAMPLED_TEXT ? std::min(limit, limit * 5 / 4 / partitions + 16) : limit;
}

// Takes off one leading space and a pair of quotes. If what is left is a canonical text without
// quotes, it is the cell's. Has no branch, since quoted and bare cells may alternate.
[[gnu::always_inline]] inline std::string_view likely_text(std::string_view cell) {
  const size_t space = !cell.empty() & (*cell.data() == ' ');
  const char* first = cell.data() + space;
  const size_t size = cell.size() - space;
  const size_t quoted = (size > 1) & (*first == '"') & (*(cell.end() - 1) == '"');
  return {first + quoted, size - 2 * quoted};
}

}  // namespace

TextColumn::TextColumn(proto::ColumnMode mode, uint32_t partitions, const proto::Column* known,
                       const CellReader& reader, Dictionary dictionary)
    : reader_(reader),
      known_(mode == proto::AS_KNOWN_TEXT ? known : nullptr),
      dictionary_(std::move(dictionary)),
      entries_(dictionary_.size() + 1, Dictionary::kAbsent),
      checks_every_cell_(reader.quotes() != proto::Dialect::DOUBLED),
      categories_left_(allowance(kMaxCategories, mode, partitions)),
      category_bytes_left_(allowance(kMaxCategoryBytes, mode, partitions)),
      truncated_(mode == proto::AS_COUNTED_TEXT) {}

void TextColumn::reserve(size_t rows) {
  if (!truncated_) low_.reserve(rows);
}

// `text` is the cell's, and may live in the scratch.
CellKind TextColumn::kind_of(std::string_view cell, std::string_view text) {
  if (text == "NA") return reader_.read_raw(cell, scratch_).kind;
  return reader_.is_plainly_word(text) && text[0] != '"' ? CellKind::kWord : reader_.kind(text);
}

void TextColumn::notice(CellKind kind, std::string_view text, const RowOrigins& origins,
                        size_t row) {
  if (!is_number(kind) && !is_gap(kind) && !first_stray_.has_line())
    first_stray_ = origins.remark(row, text);
}

// Not every program keeps the quotes around NA, or a category's spelling.
int32_t TextColumn::known_code(std::string_view text, CellKind kind) {
  if (kind == CellKind::kMissing && (text != "NA" || known_->missing() > 0)) return -1;
  const int32_t code = code_of(*known_, text);
  if (code != kUnseenCategory) return code;
  if (text == "NA") return -1;
  const auto value = kind == CellKind::kNumber && reader_.point() != '.'
                         ? parse_number(text, reader_.point())
                         : EqualCategories::value_of(text);
  if (!value) return kUnseenCategory;
  if (!equal_categories_) equal_categories_.emplace(known_->categories());
  return equal_categories_->find(*value).value_or(kUnseenCategory);
}

// The slow way to a cell's entry.
uint32_t TextColumn::enter(std::string_view cell, const RowOrigins& origins, size_t row) {
  std::string_view text = canonical(reader_.unquote(cell, scratch_), scratch_);
  CellKind kind = kind_of(cell, text);
  notice(kind, text, origins, row);
  const int32_t code = known_ ? known_code(text, kind) : -1;
  if (known_ && text == "NA") kind = code < 0 ? CellKind::kMissing : CellKind::kGapMark;
  // One entry, which is no UTF-8 text, stands for all unseen ones; and one for all ways to write a
  // number that means missing. So neither can fill the memory.
  if (code == kUnseenCategory) {
    if (unseen_++ == 0) first_unseen_ = origins.remark(row, text);
    text = kind == CellKind::kNumber ? "\xfe" : "\xff";
  } else if (kind == CellKind::kMissing && text != "NA" && !reader_.missing_numbers().empty()) {
    text = "";
  }
  checks_every_cell_ |= text.find('"') != std::string_view::npos;
  const uint32_t number = dictionary_.intern(text);
  entries_.resize(dictionary_.size() + 1, Dictionary::kAbsent);
  if (text == "NA") na_number_ = number;
  const bool is_quoted_na = text == "NA" && cell.find('"') != std::string_view::npos;
  uint32_t& entry = is_quoted_na ? quoted_na_entry_ : entries_[number];
  if (entry == Dictionary::kAbsent) entry = admit(number, text.size(), kind, code);
  return entry;
}

// Makes an entry.
uint32_t TextColumn::admit(uint32_t number, size_t bytes, CellKind kind, int32_t code) {
  numbers_.push_back(number);
  kinds_.push_back(kind);
  if (known_) {
    codes_.push_back(code);
  } else if (kind != CellKind::kMissing) {
    truncated_ = categories_left_ == 0 || category_bytes_left_ < bytes;
    --categories_left_;
    category_bytes_left_ -= bytes;
  }
  return numbers_.size() - 1;
}

// Whether the cell's text may differ from its likely `text`, or mean something else than that does.
bool TextColumn::hides_text(std::string_view cell, std::string_view text) const {
  if (reader_.quotes() == proto::Dialect::NONE)
    return cell.find('"') != std::string_view::npos || text == "NA";
  return text == "NA" || text.find('"') != std::string_view::npos ||
         (reader_.quotes() == proto::Dialect::BACKSLASH &&
          text.find('\\') != std::string_view::npos);
}

// For a cell whose likely text has this number, but no entry that is sure to be the cell's.
uint32_t TextColumn::check_cell(std::string_view cell, uint32_t number, const RowOrigins& origins,
                                size_t row) {
  const std::string_view text = likely_text(cell);
  if (number == Dictionary::kAbsent || hides_text(cell, text)) return enter(cell, origins, row);
  if (entries_[number] != Dictionary::kAbsent) return entries_[number];
  if (known_ || !first_stray_.has_line() || !reader_.is_plainly_word(text))
    return enter(cell, origins, row);
  return entries_[number] = admit(number, text.size(), CellKind::kWord, -1);
}

void TextColumn::append(const CellRun& run, const RowOrigins& origins) {
  const CellRun cells = run;  // A copy, which the stores cannot change.
  std::array<std::string_view, Dictionary::kGroup> texts;
  std::array<uint32_t, Dictionary::kGroup> numbers;
  std::array<uint32_t, Dictionary::kGroup> entries;
  size_t row = 0;
  while (row < cells.count && !truncated_) {
    size_t count = std::min(texts.size(), cells.count - row);
    for (size_t at = 0; at < count; ++at) texts[at] = likely_text(cells[row + at]);
    dictionary_.find(std::span(texts).first(count), numbers.data());
    const uint32_t last = dictionary_.size();
    for (size_t at = 0; at < count; ++at) entries[at] = entries_[std::min(numbers[at], last)];
    for (size_t at = 0; at < count && na_number_ < last; ++at) {
      const bool is_not_bare = (numbers[at] == na_number_) & (cells[row + at].size() != 2);
      entries[at] = is_not_bare ? Dictionary::kAbsent : entries[at];
    }
    const bool checks_every_cell = checks_every_cell_;
    for_each_match(
        count, [&](size_t at) { return checks_every_cell || entries[at] == Dictionary::kAbsent; },
        [&](size_t at) {
          if (truncated_) return;
          entries[at] = check_cell(cells[row + at], numbers[at], origins, row + at);
          if (truncated_) count = at + 1;
        });
    keep(std::span(entries).first(count));
    row += count;
    if (!truncated_) continue;
    count_entries();
    low_ = std::vector<uint16_t>();
    high_ = std::vector<uint8_t>();
  }
  only_count(cells, row, origins);
}

void TextColumn::keep(std::span<const uint32_t> entries) {
  if (numbers_.size() > size_t{1} << 16) {
    high_.resize(low_.size());
    for (const uint32_t entry : entries) high_.push_back(entry >> 16);
  }
  std::array<uint16_t, Dictionary::kGroup> lows;
  std::ranges::copy(entries, lows.begin());
  low_.insert(low_.end(), lows.begin(), lows.begin() + entries.size());
}

void TextColumn::only_count(const CellRun& cells, size_t from, const RowOrigins& origins) {
  for (size_t row = from; row < cells.count; ++row) {
    if (first_stray_.has_line() && reader_.is_plainly_word(cells[row])) {
      counts_.add(CellKind::kWord);
      continue;
    }
    const std::string_view text = trim_spaces(reader_.unquote(cells[row], scratch_));
    const CellKind kind = kind_of(cells[row], text);
    counts_.add(kind);
    notice(kind, text, origins, row);
  }
}

void TextColumn::count_entries() {
  if (std::ranges::all_of(kinds_, [](CellKind kind) { return kind == CellKind::kWord; })) {
    return counts_.add(CellKind::kWord, low_.size());
  }
  for (size_t row = 0; row < low_.size(); ++row) counts_.add(kinds_[entry_of(row)]);
}

Dictionary TextColumn::finish(proto::ColumnReport& report) {
  count_entries();
  counts_.write(report);
  if (first_stray_.has_line()) *report.mutable_first_stray() = first_stray_;
  equal_categories_.reset();
  report.set_truncated(truncated_);
  if (unseen_ > 0) {
    report.set_unseen(unseen_);
    *report.mutable_first_unseen() = first_unseen_;
  }
  if (!known_) {
    list_texts(dictionary_, numbers_, report);
    for (uint32_t entry = 0; entry < kinds_.size(); ++entry) {
      if (kinds_[entry] == CellKind::kMissing) report.add_missing_texts(entry);
    }
    reported_bytes_ = report.texts().size() + sizeof(uint32_t) * numbers_.size();
  }
  entries_ = std::vector<uint32_t>();
  numbers_ = std::vector<uint32_t>();
  kinds_ = std::vector<CellKind>();
  return std::exchange(dictionary_, {});
}

size_t TextColumn::bytes_held() const {
  return std::max(low_.size() * sizeof(int32_t),
                  low_.size() * sizeof(uint16_t) + high_.size() + reported_bytes_);
}

bool TextColumn::move_out(const proto::ColumnReport& report, const proto::Column& column,
                          std::vector<int32_t>& codes) {
  if (column.too_many_values()) return true;
  if (!known_) {
    codes_ = codes_of(column, report);
    if (truncated_ || std::ranges::count(codes_, kUnseenCategory) > 0) return false;
  }
  codes.resize(low_.size());
  if (high_.empty()) {
    std::ranges::transform(low_, codes.begin(), [&](uint16_t entry) { return codes_[entry]; });
  } else {
    for (size_t row = 0; row < codes.size(); ++row) codes[row] = codes_[entry_of(row)];
  }
  low_ = std::vector<uint16_t>();
  return true;
}

}  // namespace bsp::io
