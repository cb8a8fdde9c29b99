#include "io/input/column_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/input/bounds.h"
#include "io/input/moments.h"

namespace bsp::io {
namespace {

// When sampling, the partitions together keep a quarter more than the limit.
size_t allowance(size_t limit, proto::ColumnMode mode, uint32_t partitions) {
  return mode == proto::AS_SAMPLED_TEXT ? std::min(limit, limit * 5 / 4 / partitions + 16) : limit;
}

}  // namespace

ColumnBuilder::ColumnBuilder(const proto::InputPlan::Field& field, proto::ColumnMode mode,
                             uint32_t partitions, const CellReader& reader)
    : reader_(reader),
      mode_(mode),
      is_label_(field.role() == proto::Column::LABEL),
      categories_left_(allowance(kMaxCategories, mode, partitions)),
      category_bytes_left_(allowance(kMaxCategoryBytes, mode, partitions)),
      truncated_(mode == proto::AS_COUNTED_TEXT) {}

void ColumnBuilder::reserve(size_t rows) {
  if (is_numeric()) {
    numbers_.reserve(rows);
  } else if (!truncated_) {
    codes_.reserve(rows);
  }
}

void ColumnBuilder::count(CellKind kind, std::string_view text, uint32_t file, uint64_t line) {
  ++counts_[static_cast<size_t>(kind)];
  if (kind < CellKind::kOddNumber || first_stray_.has_line()) return;
  first_stray_.set_file(file);
  first_stray_.set_line(line);
  first_stray_.set_text(std::string(text.substr(0, 100)));
}

CellKind ColumnBuilder::append_text(std::string_view text) {
  if (truncated_) return reader_.kind(text);
  const uint32_t code = dictionary_.intern(text);
  codes_.push_back(code);
  if (code < kinds_.size()) return kinds_[code];
  const CellKind kind = kinds_.emplace_back(reader_.kind(text));
  if (kind == CellKind::kMissing) return kind;
  if (categories_left_ == 0 || category_bytes_left_ < text.size()) {
    truncated_ = true;
    codes_ = std::vector<int32_t>();
  } else {
    --categories_left_;
    category_bytes_left_ -= text.size();
  }
  return kind;
}

void ColumnBuilder::append(const CellRun& cells, uint32_t file, std::span<const uint64_t> lines) {
  if (!is_numeric()) {
    for (size_t row = 0; row < cells.count; ++row) {
      if (truncated_ && first_stray_.has_line() && reader_.is_plainly_word(cells[row])) {
        ++counts_[static_cast<size_t>(CellKind::kWord)];
        continue;
      }
      const std::string_view text = unquote(cells[row], scratch_);
      count(append_text(text), text, file, lines[row]);
    }
    return;
  }
  pages_.prepare(numbers_, cells.count);
  numbers_.resize(numbers_.size() + cells.count);
  double* out = numbers_.data() + numbers_.size() - cells.count;
  if (reader_.some_numbers_are_missing()) {
    std::fill_n(out, cells.count, std::numeric_limits<double>::quiet_NaN());
  } else if (parse_short_decimals(cells, reader_.point(), out)) {
    return;
  }
  for (size_t row = 0; row < cells.count; ++row) {
    if (!std::isnan(out[row])) continue;
    const std::string_view text = unquote(cells[row], scratch_);
    count(reader_.read(text, out[row]), text, file, lines[row]);
  }
}

void ColumnBuilder::finish(proto::ColumnReport& report) const {
  const auto count_of = [&](CellKind kind) { return counts_[static_cast<size_t>(kind)]; };
  if (first_stray_.has_line()) {
    report.set_odd_numbers(count_of(CellKind::kOddNumber));
    report.set_words(count_of(CellKind::kWord));
    *report.mutable_first_stray() = first_stray_;
  }
  if (is_numeric()) {
    summarise_numbers(numbers_, report);
    if (is_label_) list_values(numbers_, report);
    return;
  }
  report.set_numbers(count_of(CellKind::kNumber));
  report.set_truncated(truncated_);
  for (size_t code = 0; code < dictionary_.size(); ++code) {
    if (kinds_[code] != CellKind::kMissing) report.add_categories(std::string(dictionary_[code]));
  }
}

size_t ColumnBuilder::bytes_held() const {
  constexpr size_t kBytesPerEntry = 32;
  return numbers_.size() * sizeof(double) + codes_.size() * sizeof(int32_t) +
         dictionary_.text_bytes() + dictionary_.size() * kBytesPerEntry;
}

bool ColumnBuilder::hand_over(const proto::Column& column, std::vector<double>& numbers,
                              std::vector<int32_t>& codes) {
  numbers = std::move(numbers_);
  if (is_numeric() || column.too_many_values()) return true;
  std::vector<int32_t> final_codes(dictionary_.size(), -1);
  const auto& categories = column.categories();
  for (size_t code = 0; code < dictionary_.size(); ++code) {
    if (kinds_[code] == CellKind::kMissing) continue;
    const auto found = std::lower_bound(categories.begin(), categories.end(), dictionary_[code]);
    if (found == categories.end() || *found != dictionary_[code]) return false;
    final_codes[code] = found - categories.begin();
  }
  for (int32_t& code : codes_) code = final_codes[code];
  codes = std::move(codes_);
  return !truncated_;
}

}  // namespace bsp::io
