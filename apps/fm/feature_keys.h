// How the cells of a row become keys of the table, each with a value.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "bsp/model.h"
#include "bsp/paged_vector.h"

namespace bsp::apps {

// Row r has the entries from offsets[r] to offsets[r + 1].
struct KeyedRows {
  PagedVector<uint64_t> offsets{0};
  PagedVector<uint64_t> keys;
  PagedVector<float> values;

  size_t rows() const { return offsets.size() - 1; }
};

// A LIBSVM index is its own key. Otherwise a key's high bits are the column, and its low bits say
// which of the column's features it is: the standardised number, the gap, a category or an id.
class FeatureKeys {
 public:
  // A warm start keeps the earlier model's columns, and adds the input's categories and indices.
  static FeatureKeys of(const Schema& input, const std::string& ids, const Model& earlier);
  static FeatureKeys read(const Json& result);
  // Adds `encoding` and `ids`.
  void describe(Json& result) const;
  std::string summary() const;

  const Schema& schema() const { return schema_; }
  // The table follows schema().
  KeyedRows encode(const Table& table, std::span<const uint32_t> rows) const;
  std::string name(uint64_t key) const;
  // The key that a feature of `earlier` has here.
  uint64_t inherit(uint64_t key, const FeatureKeys& earlier) const;

 private:
  void mark_ids(const std::vector<std::string>& names);
  std::vector<std::string> id_names() const;
  void widen(const Schema& input);
  void encode_cell(const Table& table, size_t place, uint32_t row, KeyedRows& out) const;

  Schema schema_;  // The feature columns alone.
  std::vector<bool> is_id_;
};

}  // namespace bsp::apps
