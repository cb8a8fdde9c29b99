// The options of mlp, and the defaults that depend on the data.
#pragma once

#include <optional>
#include <string>

#include "apps/common/training.h"
#include "apps/mlp/mini_batches.h"
#include "apps/mlp/optimizer.h"
#include "apps/mlp/rows.h"

namespace bsp::apps {

struct MlpOptions {
  std::optional<std::string> hidden;
  std::optional<std::string> activation;
  std::string loss = "squared";
  double dropout = 0;
  std::optional<double> l2;
  std::string optimizer = "adam";
  std::optional<double> learning_rate;
  std::optional<uint64_t> batch;
  uint32_t local_steps = 1;
  uint32_t epochs = 1000;
  double tolerance = 0.002;
  uint32_t sparse_inputs = 32768;
  LabelOptions labels;
  TrainingOptions training;

  void declare(Flags& flags);
  bool huber() const { return loss == "huber"; }

  // These throw an InputError at options that contradict each other or --model.
  Network network(uint32_t inputs, uint32_t outputs) const;
  void check_against(const Network& earlier) const;
  BatchPlan batches(const MlpSpec& spec, uint64_t rows, double entries_in_row,
                    uint32_t partitions) const;
  // `loss` is the last epoch's mean. Here and below, `weight` is that of all rows, as given.
  double penalty_strength(Task task, double weight, double loss) const;
  // Over how many epochs --tolerance is judged.
  uint64_t plateau_epochs(uint64_t batches_in_epoch) const;
  Optimizer make_optimizer(const MlpSpec& spec, double weight) const;
};

}  // namespace bsp::apps
