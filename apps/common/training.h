// What all trainers share: the rows to train and to validate on, warm start, early stopping, and
// the part of the result that says how training went.
#pragma once

#include <cstdint>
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
  // Moves the rows of --holdout from one table to the other. Only the seed and a row's number in
  // the input decide which.
  void hold_out(Table& training, Table& validation, uint64_t seed) const;
  // Of the whole input. With --holdout it visits each row's number, so keep the answer.
  uint64_t training_rows(const Schema& schema, uint64_t seed) const;
};

// A partition's rows for one purpose.
struct LabelledRows {
  Table table;
  std::vector<double> labels;   // Class numbers, or values.
  std::vector<double> weights;  // Empty without --weight.
};

struct TrainingSplit {
  LabelledRows training;
  LabelledRows validation;  // Perhaps none.
};

// For load(). The tables still follow context.schema. It levels the constants of training rows.
TrainingSplit split_rows(Table training, Table validation, const Target& target,
                         const TrainingOptions& options, const Context& context);

// Gives one value to all cells of a feature that is constant but for rounding. Gaps stay.
void level_constants(Table& table, const Schema& schema);

// The earlier model's columns, for a warm start that keeps them. One that has new units in `input`
// takes its mean and stddev from there.
Schema continued_columns(const Schema& input, const Model& model);
// The summary's line on those, if there are any.
std::string list_new_units(const Schema& input, const Model& model);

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
// is the option to raise. A job that was to run all its rounds misses nothing at its limit.
void report_ending(std::string_view limit, Output& output, bool seeks_convergence = true);

}  // namespace bsp::apps
