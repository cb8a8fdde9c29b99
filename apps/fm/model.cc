#include "apps/fm/model.h"

#include <fmt/core.h>

#include <charconv>
#include <nlohmann/json.hpp>
#include <numeric>

#include "apps/common/column_stats.h"

namespace bsp::apps {
namespace {

std::vector<std::string> part_columns(uint32_t factors) {
  std::vector<std::string> names{"key", "weight"};
  for (uint32_t f = 1; f <= factors; ++f) names.push_back(fmt::format("factor_{}", f));
  names.emplace_back("feature");
  return names;
}

// Each take_ function removes what it has read from the text, and returns false if that is absent.
template <class T>
bool take_number(std::string_view& text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  if (error != std::errc() || !std::isfinite(number) || !text.starts_with(',')) return false;
  text.remove_prefix(1);
  return true;
}

// A feature's name may have line breaks between its quotes.
bool take_rest_of_line(std::string_view& text) {
  for (bool is_quoted = false;;) {
    const size_t end = text.find('\n');
    if (end == std::string_view::npos) return false;
    const std::string_view piece = text.substr(0, end);
    if (piece.find('"') != std::string_view::npos) is_quoted ^= std::ranges::count(piece, '"') % 2;
    text.remove_prefix(end + 1);
    if (!is_quoted) return true;
  }
}

// Floats are shorter to write, but hold no tiny or huge unit.
void write_number(float number, double unit, PartFile& file) {
  unit > 1e-20 && unit < 1e30 ? file.cell(number * static_cast<float>(unit))
                              : file.cell(number * unit);
}

bool take_parameter(std::string_view& text, double unit, float& parameter) {
  double number = 0;
  if (!take_number(text, number)) return false;
  parameter = static_cast<float>(number / unit);
  return std::isfinite(parameter);
}

}  // namespace

ModelHeader ModelHeader::read(const Json& result) {
  const auto number = [&](const char* name, double most) {
    const auto found = result.find(name);
    if (found == result.end() || !found->is_number_unsigned() || *found > most) {
      refuse("the model's `{}` is missing or out of range", name);
    }
    return found->get<uint64_t>();
  };
  ModelHeader header{static_cast<uint32_t>(number("factors", kMostFactors)), result.at("intercept"),
                     number("feature_count", 1e18),
                     static_cast<uint32_t>(number("parts", UINT32_MAX))};
  if (const auto label = result.find("label_units"); label != result.end()) {
    header.units = {label->at("center"), label->at("scale")};
    if (!(header.units->spread > 0)) refuse("the model's `label_units` are out of range");
  }
  return header;
}

Scale ModelHeader::units_to_continue_in(Scale now) const {
  return units && has_new_units(*units, now) ? *units : now;
}

void ModelHeader::describe(Json& result) const {
  result["factors"] = factors;
  result["intercept"] = intercept;
  result["feature_count"] = features;
  result["parts"] = parts;
  if (units) result["label_units"] = {{"center", units->center}, {"scale", units->spread}};
}

void ModelHeader::check_lines(uint64_t lines) const {
  if (lines == features) return;
  refuse("the model's part files have {} features, but its result.json counts {}", lines, features);
}

void write_part(const TableShard& shard, std::span<const float> best, const FmSpec& spec,
                const FeatureKeys& features, Scale units, PartFile& file) {
  for (const std::string& name : part_columns(spec.factors)) file.cell(name);
  file.end_row();
  std::vector<uint32_t> order(shard.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t number) { return shard.key(number); });
  const size_t width = spec.width();
  for (const uint32_t number : order) {
    const std::span<const float> row =
        best.empty() ? shard.row(number) : best.subspan(number * width, width);
    file.cell(shard.key(number));
    write_number(row[RowLayout::kWeight], row[RowLayout::kScale] * units.spread, file);
    const double unit = row[RowLayout::kScale] * std::sqrt(units.spread);
    for (const float factor : row.subspan(RowLayout::kWeight + 1)) write_number(factor, unit, file);
    file.row(features.name(shard.key(number)));
  }
}

uint64_t read_part(const ModelParts& parts, uint32_t part, const ModelHeader& header,
                   const std::function<float*(uint64_t)>& place_for) {
  const std::string bytes = parts.read(part);
  std::string_view text = bytes;
  const Scale units = header.units.value_or(Scale());
  const double factor_unit = std::sqrt(units.spread);
  uint64_t line = 1;
  const auto require = [&](bool holds) {
    if (holds) return;
    refuse("the model's part-{:05}.csv is damaged or cut short, at line {}", part, line);
  };
  for (const std::string& name : part_columns(header.factors)) {
    require(text.starts_with(name) && text.size() > name.size());
    text.remove_prefix(name.size() + (name == "feature" ? 0 : 1));
  }
  require(take_rest_of_line(text));
  while (!text.empty()) {
    ++line;
    uint64_t key = 0;
    require(take_number(text, key));
    if (float* place = place_for(key)) {
      require(take_parameter(text, units.spread, *place));
      for (float& factor : std::span(place + 1, header.factors)) {
        require(take_parameter(text, factor_unit, factor));
      }
    }
    require(take_rest_of_line(text));
  }
  return line - 1;
}

FmScorer::FmScorer(const Json& result)
    : header_(ModelHeader::read(result)), features_(FeatureKeys::read(result)) {
  signature = Target::read(result).signature(features_.schema());
  if (signature.classes.size() > 2) refuse("the model has more than two classes");
}

FmScorer::Parameters FmScorer::read_parameters(const KeyedRows* only) const {
  const size_t width = 1 + header_.factors;
  Parameters found;
  if (only) {
    for (const uint64_t key : only->keys) found.index.add(key);
    found.cells.resize(found.index.size() * width);
  }
  const auto place_for = [&](uint64_t key) {
    const uint32_t number = only ? found.index.find(key) : found.index.add(key);
    found.cells.resize(found.index.size() * width);
    return number == KeyIndex::kAbsent ? nullptr : &found.cells[number * width];
  };
  uint64_t lines = 0;
  for (uint32_t part = 0; part < parts->size(); ++part)
    lines += read_part(*parts, part, header_, place_for);
  header_.check_lines(lines);
  return found;
}

void FmScorer::score(Table table, std::span<double> out) const {
  std::vector<uint32_t> rows(table.rows);
  std::iota(rows.begin(), rows.end(), 0);
  const KeyedRows entries = features_.encode(std::exchange(table, {}), rows);

  std::optional<Parameters> some;
  if (!parts->fit_in_memory()) {
    some = read_parameters(&entries);
  } else if (const std::scoped_lock lock(mutex_); !all_) {
    all_ = read_parameters(nullptr);
  }
  const Parameters& known = some ? *some : all_.value();

  const size_t width = 1 + header_.factors;
  const std::vector<float> zeros(width);
  const auto term = [&](size_t entry) {
    constexpr size_t kAhead = 16;
    if (entry + kAhead < entries.keys.size()) known.index.prefetch(entries.keys[entry + kAhead]);
    const uint32_t number = known.index.find(entries.keys[entry]);
    return std::pair(entries.values[entry],
                     number == KeyIndex::kAbsent ? zeros.data() : &known.cells[number * width]);
  };
  std::vector<float> work(2 * width);
  const double unit = header_.units.value_or(Scale()).spread;
  const std::span<double> scores = out.last(rows.size());
  for (const uint32_t row : rows) {
    scores[row] =
        header_.intercept + unit * score_row(entries.offsets[row], entries.offsets[row + 1],
                                             header_.factors, work.data(), term);
  }
  finish_scores(Target::of(signature).task, rows.size(), out);
}

}  // namespace bsp::apps
