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
  // Those that a regression was trained in. The part files are in the label's own, and read_part()
  // turns them into these, which floats can hold. Older models lack them.
  std::optional<LabelUnits> units;

  static ModelHeader read(const Json& result);
  void describe(Json& result) const;
  // For a warm start on a label with `now`. If that has changed its units, they are the old ones,
  // which makes the model predict in the new.
  LabelUnits units_to_continue_in(LabelUnits now) const;
  // Throws an InputError unless the part files had so many lines.
  void check_lines(uint64_t lines) const;
};

// `kept`, unless it is empty, has the rows to write in the place of the shard's own.
void write_part(const TableShard& shard, std::span<const float> kept, const FmSpec& design,
                const FeatureKeys& features, LabelUnits units, PartFile& file);

// place_for(key) says where that feature's weight and factors go, or is null to pass them over.
// Returns the number of lines, and throws an InputError at a damaged one.
uint64_t read_part(const ModelParts& parts, uint32_t part, const ModelHeader& head,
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

  Parameters read_all() const;
  Parameters read_only(std::span<const uint64_t> keys) const;
  void read_parts(const std::function<float*(uint64_t)>& place_for) const;

  ModelHeader head_;
  FeatureKeys features_;
  mutable std::mutex mutex_;
  mutable std::optional<Parameters> all_;
};

}  // namespace bsp::apps
