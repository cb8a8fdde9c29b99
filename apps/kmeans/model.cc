#include "apps/kmeans/model.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

namespace bsp::apps {
namespace {

void append_entries(std::string& text, const Points& centers, size_t c) {
  // LIBSVM's features are all dense, or all sparse.
  std::vector<uint32_t> all(centers.dense_width);
  std::iota(all.begin(), all.end(), 0);
  const auto [places, values] =
      centers.has_sparse() ? centers.entries(c) : Points::Entries{all, centers.cells(c)};
  text += R"({"places":)" + json_array(places);
  append_json(text += R"(,"values":)", values);
  text += '}';
}

}  // namespace

void describe_centers(const Points& centers, const Schema& schema, Output& output) {
  Encoding(schema).describe(output);
  std::string text;
  std::vector<double> full(schema.sparse ? 0 : centers.width);
  for (size_t c = 0; c < centers.rows; ++c) {
    text += c == 0 ? '[' : ',';
    if (schema.sparse) {
      append_entries(text, centers, c);
    } else {
      centers.expand(c, full.data());
      append_json(text, full);
    }
  }
  output.members.emplace_back("centers", std::move(text += ']'));
}

Points read_centers(const Json& result) {
  const Schema schema = read_columns(result);
  Points centers = Points::none(Encoding(schema));
  std::vector<uint32_t> places(schema.sparse ? 0 : centers.width);
  std::iota(places.begin(), places.end(), 0);
  for (const Json& center : result.at("centers")) {
    if (schema.sparse) center.at("places").get_to(places);
    const std::vector<double> values = schema.sparse ? center.at("values") : center;
    if (values.size() != places.size() || (!places.empty() && places.back() >= centers.width) ||
        std::ranges::adjacent_find(places, std::greater_equal()) != places.end()) {
      refuse("the model's centers do not fit its features");
    }
    check_squarable(values);
    centers.append({places, values});
  }
  if (centers.rows == 0) refuse("the model has no centers");
  return centers;
}

void convert_units(const Schema& before, const Schema& now, Points& centers) {
  const Encoding old_encoding(before);
  const Encoding new_encoding(now);
  for (size_t j = 0; j < new_encoding.dense_width(); ++j) {
    const Column& from = old_encoding.column(j);
    const Column& to = new_encoding.column(j);
    if (from.mean == to.mean && from.stddev == to.stddev) continue;
    for (size_t at = j; at < centers.dense.size(); at += centers.dense_width) {
      centers.dense[at] = to.mean + (centers.dense[at] - from.mean) / from.stddev * to.stddev;
    }
  }
}

ClusterScorer::ClusterScorer(const Json& result) {
  signature = {.features = read_columns(result), .extras = {"distance"}};
  centers_.assign(read_centers(result));
}

void ClusterScorer::score(Table table, std::span<double> out) const {
  const Points points = Points::encode(table, signature.features);
  std::vector<Nearest> nearest(points.rows);
  find_nearer(points, centers_, 0, nearest);
  for (size_t row = 0; row < points.rows; ++row) {
    out[row] = nearest[row].center;
    out[points.rows + row] = std::sqrt(nearest[row].distance);
  }
}

}  // namespace bsp::apps
