#include "io/table/columns/categories.h"

#include <algorithm>
#include <array>

#include "io/table/input.h"

namespace bsp::io {
namespace {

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

}  // namespace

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
  return found != all.end() && *found == category ? found - all.begin() : kUnseenCategory;
}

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

}  // namespace bsp::io
