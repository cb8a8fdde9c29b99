#include "bsp/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "bsp/detail/equal_categories.h"

namespace bsp {
namespace {

template <class T>
std::vector<T> select_cells(const std::vector<T>& cells, const std::vector<uint32_t>& rows) {
  if (cells.empty()) return {};
  std::vector<T> chosen(rows.size());
  for (size_t at = 0; at < rows.size(); ++at) chosen[at] = cells[rows[at]];
  return chosen;
}

Texts select_cells(const Texts& cells, const std::vector<uint32_t>& rows) {
  Texts chosen;
  if (cells.ends.empty()) return chosen;
  for (const uint32_t row : rows) chosen.ends.push_back(chosen.bytes.append(cells[row]).size());
  return chosen;
}

SparseRows select_cells(const SparseRows& all, const std::vector<uint32_t>& rows) {
  if (all.offsets.empty()) return {};
  SparseRows chosen{.offsets = {0}};
  for (const uint32_t row : rows) {
    chosen.offsets.push_back(chosen.offsets.back() + all.offsets[row + 1] - all.offsets[row]);
  }
  chosen.indices.reserve(chosen.offsets.back());
  chosen.values.reserve(chosen.offsets.back());
  for (const uint32_t row : rows) {
    const uint64_t first = all.offsets[row];
    const uint64_t end = all.offsets[row + 1];
    chosen.indices.insert(chosen.indices.end(), all.indices.data() + first,
                          all.indices.data() + end);
    chosen.values.insert(chosen.values.end(), all.values.data() + first, all.values.data() + end);
  }
  return chosen;
}

template <class Cells>
void append_cells(Cells& cells, const Cells& more) {
  cells.insert(cells.end(), more.begin(), more.end());
}

void append_ends(std::vector<uint64_t>& ends, std::span<const uint64_t> more, uint64_t start) {
  for (const uint64_t end : more) ends.push_back(start + end);
}

// An index means what the files say, whichever they start from.
SparseRows conform_entries(SparseRows rows, const Schema& from, const Schema& to) {
  if (from.index_base == to.index_base && from.sparse_features <= to.sparse_features) return rows;
  size_t kept = 0;
  size_t next = 0;
  for (size_t row = 1; row < rows.offsets.size(); ++row) {
    for (; next < rows.offsets[row]; ++next) {
      const uint32_t index = rows.indices[next] + from.index_base - to.index_base;
      if (index >= to.sparse_features) continue;  // Also one below the base, which has wrapped.
      rows.indices[kept] = index;
      rows.values[kept++] = rows.values[next];
    }
    rows.offsets[row] = kept;
  }
  rows.indices.resize(kept);
  rows.values.resize(kept);
  return rows;
}

std::vector<int32_t> conform_codes(std::vector<int32_t> codes, const Column& from,
                                   const Column& to) {
  if (from.too_many_values) {
    throw InputError(
        fmt::format("the column '{}' has too many distinct values for categories", from.name));
  }
  std::optional<detail::EqualCategories> equal;
  const auto equal_to = [&](std::string_view category) {
    const auto value = detail::EqualCategories::value_of(category);
    if (value && !equal) equal.emplace(to.categories);
    return value ? equal->find(*value).value_or(kUnseen) : kUnseen;
  };
  // Looked up on first use, since a partition may meet few of many categories.
  std::vector<int32_t> places(from.categories.size(), kMissing);
  for (int32_t& code : codes) {
    if (code < 0) continue;
    int32_t& place = places[code];
    if (place == kMissing) {
      const auto [first, end] = std::ranges::equal_range(to.categories, from.categories[code]);
      place = first == end ? equal_to(from.categories[code])
                           : static_cast<int32_t>(first - to.categories.begin());
    }
    code = place;
  }
  return codes;
}

}  // namespace

size_t Schema::find(std::string_view name) const {
  std::string names;
  for (size_t index = 0; index < columns.size(); ++index) {
    if (columns[index].name == name) return index;
    names += (index > 0 ? ", " : "") + columns[index].name;
  }
  throw InputError(fmt::format("there is no column '{}'; the columns are {}", name, names));
}

std::optional<size_t> Schema::find(Column::Role role) const {
  for (size_t index = 0; index < columns.size(); ++index) {
    if (columns[index].role == role) return index;
  }
  return std::nullopt;
}

Table select_rows(const Table& table, const std::vector<uint32_t>& rows) {
  Table chosen{.rows = rows.size(), .first_row = table.first_row};
  for (const auto& cells : table.numbers) chosen.numbers.push_back(select_cells(cells, rows));
  for (const auto& cells : table.codes) chosen.codes.push_back(select_cells(cells, rows));
  for (const auto& cells : table.carried) chosen.carried.push_back(select_cells(cells, rows));
  chosen.sparse = select_cells(table.sparse, rows);
  return chosen;
}

Table empty_table(const Schema& schema) {
  Table table;
  table.numbers.resize(schema.columns.size());
  table.codes.resize(schema.columns.size());
  table.carried.resize(schema.carried.size());
  if (schema.sparse) table.sparse.offsets = {0};
  return table;
}

void append_rows(Table& table, const Table& more) {
  table.rows += more.rows;
  for (size_t column = 0; column < more.numbers.size(); ++column) {
    append_cells(table.numbers[column], more.numbers[column]);
    append_cells(table.codes[column], more.codes[column]);
  }
  for (size_t column = 0; column < more.carried.size(); ++column) {
    Texts& texts = table.carried[column];
    append_ends(texts.ends, more.carried[column].ends, texts.bytes.size());
    texts.bytes += more.carried[column].bytes;
  }
  if (more.sparse.offsets.empty()) return;
  append_ends(table.sparse.offsets, std::span(more.sparse.offsets).subspan(1),
              table.sparse.indices.size());
  append_cells(table.sparse.indices, more.sparse.indices);
  append_cells(table.sparse.values, more.sparse.values);
}

Table conform(Table table, const Schema& from, const Schema& to) {
  if (from.sparse != to.sparse) {
    throw InputError(to.sparse ? "the model takes LIBSVM input, but this is delimited text"
                               : "the model takes delimited text, but this input is LIBSVM");
  }
  std::unordered_map<std::string_view, size_t> places;
  for (size_t at = 0; at < from.columns.size(); ++at) {
    places.emplace(from.columns[at].name, at);
  }
  Table out{.rows = table.rows, .first_row = table.first_row};
  out.numbers.resize(to.columns.size());
  out.codes.resize(to.columns.size());
  for (size_t at = 0; at < to.columns.size(); ++at) {
    const Column& wanted = to.columns[at];
    const auto place = places.extract(wanted.name);
    if (!place) {
      throw InputError(fmt::format("the input lacks the model's column '{}'", wanted.name));
    }
    const Column& found = from.columns[place.mapped()];
    const bool is_text = wanted.type == Column::Type::kText;
    if (found.type == wanted.type) {
      out.numbers[at] = std::move(table.numbers[place.mapped()]);
      if (is_text)
        out.codes[at] = conform_codes(std::move(table.codes[place.mapped()]), found, wanted);
    } else if (is_text && found.count == 0) {
      out.codes[at].assign(table.rows, kMissing);
    } else {
      throw InputError(fmt::format("the model has {} in '{}', but the input has {}",
                                   is_text ? "categories" : "numbers", wanted.name,
                                   is_text ? "numbers; name it in --categorical" : "text"));
    }
  }
  out.sparse = conform_entries(std::move(table.sparse), from, to);
  return out;
}

}  // namespace bsp
