#include "apps/fm/feature_keys.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "apps/common/column_stats.h"
#include "apps/common/encoding.h"

namespace bsp::apps {
namespace {

// The other 17 bits of a key have room for the most columns that an input may have.
constexpr int kSlotBits = 47;
constexpr uint64_t kNumber = 0;
constexpr uint64_t kGap = 1;
constexpr uint64_t kFirstCategory = 2;
// The reader makes a whole number of every id, nearer to 0 than this.
constexpr int64_t kIdZero = int64_t{1} << (kSlotBits - 1);
constexpr double kValueBound = 1e15;  // Sums of their squares stay floats.

uint64_t key_of(size_t place, uint64_t slot) { return uint64_t{place} << kSlotBits | slot; }
uint64_t slot_of(uint64_t key) { return key & ((uint64_t{1} << kSlotBits) - 1); }

void append(uint64_t key, double value, KeyedRows& out) {
  if (value == 0) return;
  if (!(std::abs(value) <= kValueBound)) {
    refuse("a feature's value is {:g}, and fm takes up to {:g}; scale it down", value, kValueBound);
  }
  out.keys.push_back(key);
  out.values.push_back(static_cast<float>(value));
}

// As for the reader, letter case counts only where it tells two columns apart.
const Column& column_named(const std::string& name, const Schema& input) {
  const auto is_alike = [&](const Column& column) {
    return strcasecmp(column.name.c_str(), name.c_str()) == 0;
  };
  if (std::ranges::count_if(input.columns, is_alike) != 1) return input.columns[input.find(name)];
  return *std::ranges::find_if(input.columns, is_alike);
}

std::vector<std::string> features_named(const std::string& list, const Schema& input) {
  if (input.sparse && !list.empty()) refuse("--ids does not apply to LIBSVM input");
  std::vector<std::string> names;
  for (const auto word : std::views::split(list, ',')) {
    const Column& column = column_named({word.begin(), word.end()}, input);
    if (column.role != Column::Role::kFeature) {
      refuse("--ids names '{}', which is no feature", column.name);
    }
    names.push_back(column.name);
  }
  return names;
}

}  // namespace

FeatureKeys FeatureKeys::of(const Schema& input, const std::string& ids, const Model& earlier) {
  FeatureKeys features;
  if (earlier) {
    features = read(earlier.result());
    features.schema_ = continued_columns(input, earlier);
    features.widen(input);
    features.schema_ = only_features(std::move(features.schema_));
  } else {
    features.schema_ = only_features(input);
    for (Column& column : features.schema_.columns) {
      if (is_constant(column)) column.stddev = 0;
    }
  }
  if (!earlier || !ids.empty()) {
    const std::vector<bool> before = features.is_id_;
    features.mark_ids(features_named(ids, input));
    if (earlier && features.is_id_ != before) refuse("--ids differs from that of --model");
  }
  for (const Column& column : features.schema_.columns) {
    if (!column.too_many_values || !is_text(column)) continue;
    refuse(
        "'{}' has too many distinct values for categories; name it in --ids and not in "
        "--categorical, or leave it out with --ignore",
        column.name);
  }
  return features;
}

FeatureKeys FeatureKeys::read(const Json& result) {
  FeatureKeys features;
  features.schema_ = read_columns(result);
  features.mark_ids(result.value("ids", std::vector<std::string>()));
  return features;
}

void FeatureKeys::mark_ids(const std::vector<std::string>& names) {
  is_id_.clear();
  for (const Column& column : schema_.columns) {
    is_id_.push_back(!is_text(column) && std::ranges::count(names, column.name) > 0);
  }
}

void FeatureKeys::widen(const Schema& input) {
  if (schema_.sparse && input.sparse) {
    const uint32_t end = std::max(schema_.index_base + schema_.sparse_features,
                                  input.index_base + input.sparse_features);
    schema_.index_base = std::min(schema_.index_base, input.index_base);
    schema_.sparse_features = end - schema_.index_base;
  }
  for (Column& column : schema_.columns) {
    const auto twin = std::ranges::find(input.columns, column.name, &Column::name);
    if (twin == input.columns.end()) continue;  // conform() refuses that.
    std::vector<std::string> all;
    std::ranges::merge(column.categories, new_categories(*twin, column), std::back_inserter(all));
    column.categories = std::move(all);
    column.missing += twin->missing;
  }
}

std::vector<std::string> FeatureKeys::id_names() const {
  std::vector<std::string> names;
  for (size_t place = 0; place < is_id_.size(); ++place) {
    if (is_id_[place]) names.push_back(schema_.columns[place].name);
  }
  return names;
}

void FeatureKeys::describe(Json& result) const {
  if (!schema_.sparse) result["ids"] = id_names();
  describe_columns(schema_, result);
}

std::string FeatureKeys::summary() const {
  const auto has_text = [this](size_t place) { return is_text(schema_.columns[place]); };
  const auto is_quantity = [&](size_t place) { return !has_text(place) && !is_id_[place]; };
  const auto has_gaps = [&](size_t place) {
    return is_quantity(place) && schema_.columns[place].missing > 0;
  };
  return listing("One feature for each id", id_names()) +
         list_columns("One feature for each category", schema_, has_text) +
         list_columns("Taken as quantities (name any that hold ids in --ids)", schema_,
                      is_quantity) +
         list_columns("Gaps filled with the mean, plus an indicator", schema_, has_gaps);
}

KeyedRows FeatureKeys::encode(const Table& table, std::span<const uint32_t> rows) const {
  KeyedRows out;
  const SparseRows& sparse = table.sparse;
  out.offsets.reserve(rows.size() + 1);
  out.keys.reserve(sparse.indices.size() + rows.size() * is_id_.size());
  out.values.reserve(out.keys.capacity());
  for (const uint32_t row : rows) {
    if (schema_.sparse) {
      for (size_t at = sparse.offsets[row]; at < sparse.offsets[row + 1]; ++at) {
        append(sparse.indices[at] + schema_.index_base, sparse.values[at], out);
      }
    }
    for (size_t place = 0; place < is_id_.size(); ++place) {
      encode_cell(table, place, row, out);
    }
    out.offsets.push_back(out.keys.size());
  }
  return out;
}

void FeatureKeys::encode_cell(const Table& table, size_t place, uint32_t row,
                              KeyedRows& out) const {
  const Column& column = schema_.columns[place];
  if (is_text(column)) {
    const int32_t code = table.codes[place][row];
    if (code != kUnseen) append(key_of(place, code >= 0 ? kFirstCategory + code : kGap), 1, out);
    return;
  }
  const double cell = table.numbers[place][row];
  if (std::isnan(cell)) {
    append(key_of(place, kGap), 1, out);
  } else if (!is_id_[place]) {
    if (column.stddev > 0)
      append(key_of(place, kNumber), (cell - column.mean) / column.stddev, out);
  } else if (cell == std::trunc(cell) && std::abs(cell) < kIdZero) {
    append(key_of(place, kIdZero + static_cast<int64_t>(cell)), 1, out);
  } else {
    refuse("'{}' has ids that were rounded, like 1.23E+15; save them as text, with every digit",
           column.name);
  }
}

std::string FeatureKeys::name(uint64_t key) const {
  if (schema_.sparse) return std::to_string(key);
  const Column& column = schema_.columns[key >> kSlotBits];
  const uint64_t slot = slot_of(key);
  if (slot == kNumber) return column.name;
  if (slot == kGap) return column.name + ":missing";
  if (is_text(column)) return column.name + "=" + column.categories[slot - kFirstCategory];
  return fmt::format("{}={}", column.name, static_cast<int64_t>(slot) - kIdZero);
}

uint64_t FeatureKeys::inherit(uint64_t key, const FeatureKeys& earlier) const {
  if (schema_.sparse) return key;
  const size_t place = key >> kSlotBits;
  const uint64_t slot = slot_of(key);
  if (place < is_id_.size()) {
    if (slot < kFirstCategory || is_id_[place]) return key;
    const auto& before = earlier.schema_.columns[place].categories;
    const auto& now = schema_.columns[place].categories;
    if (const uint64_t code = slot - kFirstCategory; code < before.size()) {
      return key_of(place,
                    kFirstCategory + (std::ranges::lower_bound(now, before[code]) - now.begin()));
    }
  }
  refuse("--model has the key {}, which is none of its features", key);
}

}  // namespace bsp::apps
