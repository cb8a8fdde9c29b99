// What all trainers share: the rows to train and to validate on, warm start, early stopping, and
// the part of the result that says how training went.
#pragma once

#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "apps/common/labels.h"
#include "apps/common/metrics.h"
#include "bsp/context.h"
#include "bsp/model.h"

namespace bsp::apps {

// --holdout, --early-stopping and --model. These suit an app without labels too.
struct TrainingOptions {
  double holdout = 0;
  uint32_t patience = 0;  // 0: never stop early.
  Model model;

  // `rounds` is what the app validates after, such as "trees".
  void declare(Flags& flags, std::string_view rounds);
  // For init(): refuses options that contradict each other, and another app's model.
  void check(const Schema& schema, std::string_view app) const;
  bool validates(const Schema& schema) const { return holdout > 0 || schema.validation_rows > 0; }
  // The columns that the features follow: those of --model, or else the input's.
  Schema features(const Schema& schema) const {
    return model ? continued_columns(schema, model) : schema;
  }
  // The summary's lines on how the input differs from --model, whose columns are `features`.
  std::string differences(const Schema& input, const Schema& features) const {
    return model ? unknown_to_model(input, features) + list_new_units(input, model) : "";
  }
  // Moves the rows of --holdout from one table to the other. Only the seed and a row's number in
  // the input decide which.
  void hold_out(Table& training, Table& validation, uint64_t seed) const;
  // Of the whole input. With --holdout it visits each row's number, so call it once.
  uint64_t training_rows(const Schema& schema, uint64_t seed) const;
};

// A partition's rows for one purpose.
struct LabelledRows {
  Table table;
  std::vector<double> labels;   // Class numbers, or values.
  std::vector<double> weights;  // Empty without --weight.

  double total_weight() const {
    return weights.empty() ? static_cast<double>(labels.size())
                           : std::accumulate(weights.begin(), weights.end(), 0.0);
  }
};

struct TrainingSplit {
  LabelledRows training;
  LabelledRows validation;  // Perhaps none.
};

// For load(). The tables still follow context.schema. It applies level_constants() to the training
// rows.
TrainingSplit split_rows(Table training, Table validation, const Target& target,
                         const TrainingOptions& options, const Context& context);

// The earlier model's target, for a warm start that cannot take other classes; or else the input's.
Target continued_target(const Schema& schema, const LabelOptions& labels, Learns learns,
                        const Model& model);

// A field for State. The app keeps the model of best_round() beside it.
class EarlyStopping {
 public:
  // Takes the validation loss after one more round. True if this model is now the one to keep:
  // without patience that is always the last.
  bool observe(double loss, uint32_t patience);
  bool has_run_out(uint32_t patience) const { return patience > 0 && rounds_ - best_ >= patience; }
  uint32_t rounds() const { return rounds_; }
  uint32_t best_round() const { return best_; }  // From 1.

  auto fields() { return std::tie(rounds_, best_, least_); }

 private:
  uint32_t rounds_ = 0;
  uint32_t best_ = 0;
  double least_ = 0;
};

// For finish(), if there were validation rows: adds `validation` and a line of the summary.
void report_validation(const Metrics& metrics, Output& output);
// Adds the summary's last line: converged, stopped early, or did not converge within `limit`, which
// is the option to raise. Without `seeks_convergence`, reaching the limit is the normal end.
void report_ending(std::string_view limit, Output& output, bool seeks_convergence = true);

// How many rows of the input one row of a batch stands for: 1, unless the total weight is large.
double weight_unit(const Schema& schema);

// For the apps that train in mini-batches. Their optimisers even out the sizes of gradients, so a
// row of weight 100 that comes once in an epoch would not act as 100 rows do. This repeats such
// rows, as far as that is cheap, and shares each one's weight among its copies. All weights are
// then counted in weight_unit(). Where that is 1, whole numbers give exactly the repeated rows.
void repeat_heavy_rows(TrainingSplit& split, const Schema& schema);

}  // namespace bsp::apps
