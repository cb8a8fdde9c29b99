#include "io/table/columns/text_column.h"

#include <algorithm>
#include <array>
#include <utility>

#include "bsp/table.h"
#include "io/table/columns/limits.h"

namespace bsp::io {
namespace {

// When sampling, the partitions together keep a quarter more than the limit.
size_t partition_limit(size_t limit, proto::ColumnMode mode, uint32_t partitions) {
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

// Calls visit(place, text, number in `dictionary`) for each text that does not mean missing.
template <typename Visit>
void look_up(const proto::ColumnReport& report, const Dictionary& dictionary, Visit visit) {
  const size_t total = report.text_sizes_size();
  const char* next = report.texts().data();
  auto missing = report.missing_texts().begin();
  std::array<std::string_view, Dictionary::kGroup> texts;
  std::array<uint32_t, Dictionary::kGroup> numbers;
  for (size_t first = 0; first < total; first += texts.size()) {
    const size_t count = std::min(texts.size(), total - first);
    for (size_t at = 0; at < count; next += texts[at++].size()) {
      texts[at] = {next, report.text_sizes(first + at)};
    }
    dictionary.find(std::span(texts).first(count), numbers.data());
    for (size_t at = 0; at < count; ++at) {
      if (missing != report.missing_texts().end() && *missing == first + at) {
        ++missing;
      } else {
        visit(first + at, texts[at], numbers[at]);
      }
    }
  }
}

void list_texts(const Dictionary& dictionary, std::span<const uint32_t> entries,
                proto::ColumnReport& report) {
  size_t bytes = 0;
  report.mutable_text_sizes()->Reserve(entries.size());
  for (const uint32_t entry : entries) {
    report.mutable_text_sizes()->AddAlreadyReserved(dictionary[entry].size());
    bytes += dictionary[entry].size();
  }
  report.mutable_texts()->resize(bytes + Dictionary::kPadding);
  char* out = report.mutable_texts()->data();
  for (const uint32_t entry : entries) out = std::ranges::copy(dictionary[entry], out).out;
}

// The code of each text of the report, or kUnseen, with -1 for those that mean missing.
std::vector<int32_t> codes_of(const proto::Column& column, const proto::ColumnReport& report) {
  const bool is_worth_hashing = column.categories_size() < 8 * report.text_sizes_size();
  const Dictionary all =
      is_worth_hashing ? Dictionary::of_distinct(column.categories()) : Dictionary();
  std::vector<int32_t> codes(report.text_sizes_size(), -1);
  look_up(report, all, [&](size_t place, std::string_view text, uint32_t number) {
    codes[place] =
        number == Dictionary::kAbsent ? code_of(column, text) : static_cast<int32_t>(number);
  });
  return codes;
}

}  // namespace

TextColumn::TextColumn(proto::ColumnMode mode, uint32_t partitions, const proto::Column* known,
                       const CellReader& reader, Dictionary dictionary)
    : reader_(reader),
      known_(mode == proto::AS_KNOWN_TEXT ? known : nullptr),
      dictionary_(std::move(dictionary)),
      entries_(dictionary_.size() + 1, Dictionary::kAbsent),
      checks_every_cell_(reader.quotes() != proto::Dialect::DOUBLED),
      categories_left_(partition_limit(kMaxCategories, mode, partitions)),
      category_bytes_left_(partition_limit(kMaxCategoryBytes, mode, partitions)),
      truncated_(mode == proto::AS_COUNTED_TEXT) {}

void TextColumn::reserve(size_t rows) {
  if (!truncated_) low_.reserve(rows);
}

// `text` is the cell's, and may live in the scratch.
CellKind TextColumn::kind_of(std::string_view cell, std::string_view text) {
  if (text == "NA") return reader_.read_raw(cell, scratch_).kind;
  return reader_.is_plainly_word(text) && text[0] != '"' ? CellKind::kWord : reader_.kind(text);
}

void TextColumn::note_mismatch(CellKind kind, std::string_view text, const RowOrigins& origins,
                               size_t row) {
  if (!is_number(kind) && !may_be_missing(kind) && !first_mismatch_.has_line())
    first_mismatch_ = origins.line_of(row, text);
}

// Allows for programs that drop the quotes around NA, or that write 5411 as 5411.0.
int32_t TextColumn::known_code(std::string_view text, CellKind kind) {
  if (kind == CellKind::kMissing && (text != "NA" || known_->missing() > 0)) return -1;
  const int32_t code = code_of(*known_, text);
  if (code != kUnseen) return code;
  if (text == "NA") return -1;
  const auto value = kind == CellKind::kNumber && reader_.point() != '.'
                         ? parse_number(text, reader_.point())
                         : detail::EqualCategories::value_of(text);
  if (!value) return kUnseen;
  if (!equal_categories_) equal_categories_.emplace(known_->categories());
  return equal_categories_->find(*value).value_or(kUnseen);
}

// The slow path: finds or makes the entry of any cell.
uint32_t TextColumn::find_entry(std::string_view cell, const RowOrigins& origins, size_t row) {
  std::string_view text = canonical(reader_.unquote(cell, scratch_), scratch_);
  CellKind kind = kind_of(cell, text);
  note_mismatch(kind, text, origins, row);
  const int32_t code = known_ ? known_code(text, kind) : -1;
  if (known_ && text == "NA") kind = code < 0 ? CellKind::kMissing : CellKind::kMaybeMissing;
  // All unseen categories share an entry, whose text is invalid UTF-8. So do all spellings of a
  // number that means missing. Otherwise either could fill the memory.
  if (code == kUnseen) {
    if (unseen_++ == 0) first_unseen_ = origins.line_of(row, text);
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
  if (entry == Dictionary::kAbsent) entry = add_entry(number, text.size(), kind, code);
  return entry;
}

uint32_t TextColumn::add_entry(uint32_t number, size_t bytes, CellKind kind, int32_t code) {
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
  if (number == Dictionary::kAbsent || hides_text(cell, text))
    return find_entry(cell, origins, row);
  if (entries_[number] != Dictionary::kAbsent) return entries_[number];
  if (known_ || !first_mismatch_.has_line() || !reader_.is_plainly_word(text))
    return find_entry(cell, origins, row);
  return entries_[number] = add_entry(number, text.size(), CellKind::kWord, -1);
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
    store_entries(std::span(entries).first(count));
    row += count;
    if (!truncated_) continue;
    count_entries();
    low_ = std::vector<uint16_t>();
    high_ = std::vector<uint8_t>();
  }
  count_only(cells, row, origins);
}

void TextColumn::store_entries(std::span<const uint32_t> entries) {
  if (numbers_.size() > size_t{1} << 16) {
    high_.resize(low_.size());
    for (const uint32_t entry : entries) high_.push_back(entry >> 16);
  }
  std::array<uint16_t, Dictionary::kGroup> lows;
  std::ranges::copy(entries, lows.begin());
  low_.insert(low_.end(), lows.begin(), lows.begin() + entries.size());
}

void TextColumn::count_only(const CellRun& cells, size_t from, const RowOrigins& origins) {
  for (size_t row = from; row < cells.count; ++row) {
    if (first_mismatch_.has_line() && reader_.is_plainly_word(cells[row])) {
      counts_.add(CellKind::kWord);
      continue;
    }
    const std::string_view text = trim_spaces(reader_.unquote(cells[row], scratch_));
    const CellKind kind = kind_of(cells[row], text);
    counts_.add(kind);
    note_mismatch(kind, text, origins, row);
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
  if (first_mismatch_.has_line()) *report.mutable_first_mismatch() = first_mismatch_;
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
    if (truncated_ || std::ranges::count(codes_, kUnseen) > 0) return false;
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

void merge_categories(const proto::ColumnReport& report, Dictionary& all,
                      const std::function<bool()>& is_full) {
  if (report.text_sizes().empty() || is_full()) return;
  look_up(report, all, [&](size_t, std::string_view text, uint32_t number) {
    if (number == Dictionary::kAbsent && !is_full()) all.intern(text);
  });
}

int32_t code_of(const proto::Column& column, std::string_view category) {
  const auto& all = column.categories();
  const auto found = std::lower_bound(all.begin(), all.end(), category);
  return found != all.end() && *found == category ? found - all.begin() : kUnseen;
}

}  // namespace bsp::io
