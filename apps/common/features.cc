#include "apps/common/features.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "apps/common/scratch.h"

namespace bsp::apps {
namespace {

void compact(Features& features) {
  auto& [rows, dense_width, width, dense, sparse, links] = features;
  constexpr uint32_t kUnused = std::numeric_limits<uint32_t>::max();
  std::vector<uint32_t> places(width - dense_width, kUnused);
  uint32_t used = 0;
  for (uint32_t& index : sparse.indices) {
    const bool is_new = places[index] == kUnused;
    index = places[index] = is_new ? used : places[index];
    used += is_new;
  }
  const auto first = static_cast<uint32_t>(dense_width);
  links.reserve(first + used + 1);
  for (uint32_t j = 0; j < first; ++j) links.push_back({j, j});
  for (uint32_t j = 0; j < places.size(); ++j) {
    if (places[j] != kUnused) links.push_back({first + j, first + places[j]});
  }
  links.push_back({static_cast<uint32_t>(width), first + used});
  width = first + used;
}

}  // namespace

// A mean within the spread costs at most a bit where it is. It may also be the work of one wild
// value, and subtracting that would round away all the others.
double stored_shift(const Column& column) {
  return std::abs(column.mean) > column.stddev ? column.mean : 0;
}

Features Features::encode(Table& table, const Schema& schema, bool compactly) {
  const Encoding encoding(schema);
  const std::vector<size_t>& columns = encoding.dense_columns();
  for (const size_t index : columns) {
    const Column& column = schema.columns[index];
    if (column.max - column.min > std::numeric_limits<float>::max() / 4) {
      throw InputError("the values of column '" + column.name +
                       "' span too wide a range; rescale them, or leave them out with --ignore");
    }
  }
  Features features{.rows = table.rows, .dense_width = columns.size(), .width = encoding.width()};
  features.sparse = encoding.take_sparse(table);
  features.dense.resize(round_up(table.rows, kRowMultiple) * columns.size());
  float* out = features.dense.data();
  for (size_t first = 0; first < table.rows; first += kTileRows) {
    const size_t rows = std::min<size_t>(kTileRows, table.rows - first);
    for (const size_t index : columns) {
      const Column& column = schema.columns[index];
      const double shift = stored_shift(column);
      const double* cells = table.numbers[index].data() + first;
      for (size_t r = 0; r < rows; ++r)
        out[r] = static_cast<float>(filled(cells[r], column) - shift);
      out += round_up(rows, kRowMultiple);
    }
  }
  if (compactly) {
    compact(features);
  } else {
    for (uint32_t j = 0; j <= features.width; ++j) features.links.push_back({j, j});
  }
  return features;
}

void Features::gather(std::span<const double> parameters, size_t outputs, double* columns) const {
  for (size_t k = 0; k < outputs; ++k, columns += links.size()) {
    const double* in = &parameters[k * (parameters.size() / outputs)];
    for (const Link& link : links) columns[link.column] = in[link.parameter];
  }
}

Tile::Tile(const Features& features, size_t first_row)
    : features_(features),
      rows_(std::min<size_t>(kTileRows, features.rows - first_row)),
      dense_{features.dense.data() + first_row * features.dense_width,
             round_up(rows_, kRowMultiple), features.dense_width} {
  if (!features.sparse.offsets.empty()) {
    offsets_ = std::span(features.sparse.offsets).subspan(first_row, rows_ + 1);
  }
}

void Tile::multiply(const double* weights, double* out) const {
  apps::multiply(dense_, weights, out);
  const double intercept = weights[features_.width];
  for (size_t r = 0; r < rows_; ++r) out[r] += intercept;

  const uint32_t* indices = features_.sparse.indices.data();
  const double* values = features_.sparse.values.data();
  weights += dense_.count;
  for (size_t r = 0; r + 1 < offsets_.size(); ++r) {
    double even = 0;  // Two sums, so that additions overlap.
    double odd = 0;
    size_t i = offsets_[r];
    for (; i + 1 < offsets_[r + 1]; i += 2) {
      even += values[i] * weights[indices[i]];
      odd += values[i + 1] * weights[indices[i + 1]];
    }
    if (i < offsets_[r + 1]) even += values[i] * weights[indices[i]];
    out[r] += even + odd;
  }
}

template <bool kSquared>
void Tile::add_sparse_and_ones(const double* factors, double* out) const {
  out[features_.width] += std::accumulate(factors, factors + rows_, 0.0);

  const uint32_t* indices = features_.sparse.indices.data();
  const double* values = features_.sparse.values.data();
  out += dense_.count;
  for (size_t r = 0; r + 1 < offsets_.size(); ++r) {
    const double factor = factors[r];
    for (size_t i = offsets_[r]; i < offsets_[r + 1]; ++i) {
      out[indices[i]] += factor * (kSquared ? values[i] * values[i] : values[i]);
    }
  }
}

void Tile::add_transposed_product(const double* factors, double* out) const {
  apps::add_transposed_product(dense_, factors, out);
  add_sparse_and_ones<false>(factors, out);
}

void Tile::add_transposed_squares(const double* factors, double* out) const {
  apps::add_transposed_squares(dense_, factors, out);
  add_sparse_and_ones<true>(factors, out);
}

Columns<double> Tile::expand(std::span<const double> origin, double* out) const {
  const size_t height = padded_rows();
  for (size_t j = 0; j < dense_.count; ++j) {
    const double shift = origin[j];
    for (size_t i = j * height; i < (j + 1) * height; ++i) out[i] = dense_.cells[i] - shift;
  }
  for (size_t j = dense_.count; j < features_.width; ++j) {
    std::fill_n(out + j * height, height, -origin[j]);
  }
  const SparseRows& sparse = features_.sparse;
  for (size_t r = 0; r + 1 < offsets_.size(); ++r) {
    for (size_t i = offsets_[r]; i < offsets_[r + 1]; ++i) {
      out[(dense_.count + sparse.indices[i]) * height + r] += sparse.values[i];
    }
  }
  std::fill_n(out + features_.width * height, height, 1.0);
  return {out, height, features_.width + 1};
}

}  // namespace bsp::apps
