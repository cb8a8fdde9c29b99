// The model as it is stored: result.json says how to read rows, and each partition's part file has
// a line for each of its features.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "apps/fm/gradient.h"

namespace bsp::apps {

inline constexpr uint32_t kMostFactors = 1024;

// What result.json holds of the machine itself.
struct ModelHeader {
  uint32_t factors = 0;
  double intercept = 0;
  uint64_t features = 0;
  uint32_t parts = 0;
  // The scale of the label in training. The part files are in the label's own units, and
  // read_part() converts them to this scale, in which floats can hold them. Older models lack it.
  std::optional<Scale> units;

  static ModelHeader read(const Json& result);
  void describe(Json& result) const;
  // The scale for a warm start on a label whose scale is `now`. If the label's units have changed,
  // it is the model's old scale, so that the model predicts in the new units.
  Scale units_to_continue_in(Scale now) const;
  // Throws an InputError unless the part files had so many lines.
  void check_lines(uint64_t lines) const;
};

// `best`, unless it is empty, has the rows to write in the place of the shard's own.
void write_part(const TableShard& shard, std::span<const float> best, const FmSpec& spec,
                const FeatureKeys& features, Scale units, PartFile& file);

// place_for(key) says where that feature's weight and factors go, or is null to pass them over.
// Returns the number of lines, and throws an InputError at a damaged one.
uint64_t read_part(const ModelParts& parts, uint32_t part, const ModelHeader& header,
                   const std::function<float*(uint64_t)>& place_for);

// Keeps the whole model if there is memory for it. If not, each call picks out what its rows need.
class FmScorer final : public Scorer {
 public:
  explicit FmScorer(const Json& result);
  void score(Table table, std::span<double> out) const override;

 private:
  struct Parameters {
    KeyIndex index;
    std::vector<float> cells;  // 1 + factors for each key.
  };

  // Those of the rows' features, or with null all.
  Parameters read_parameters(const KeyedRows* only) const;

  ModelHeader header_;
  FeatureKeys features_;
  mutable std::mutex mutex_;
  mutable std::optional<Parameters> all_;
};

}  // namespace bsp::apps
