#pragma once

#include <optional>
#include <string>

#include "apps/common/training.h"
#include "apps/fm/model.h"
#include "bsp/flags.h"

namespace bsp::apps {

struct FmOptions {
  std::optional<uint32_t> factors;
  std::string ids;
  std::optional<double> l2;
  std::optional<double> factor_l2;
  std::string optimizer = "adagrad";
  std::optional<double> learning_rate;
  std::optional<uint64_t> batch;
  uint32_t staleness = 0;
  uint32_t epochs = 50;
  double tolerance = 1e-3;
  LabelOptions labels;
  TrainingOptions training;

  void declare(Flags& flags) {
    flags
        .add("factors", factors,
             "Length of each feature's vector; 0 is a linear model (default: 8)")
        .between(0, kMostFactors);
    flags.add("ids", ids,
              "Columns of ids, such as user,item: numbers or text, with any number of values");
    flags.add("l2", l2, "Strength of the penalty on the weights (default: by the rows)")
        .between(0, 1e6);
    flags.add("factor-l2", factor_l2, "The same for the factors (default: by the noise)")
        .between(0, 1e6);
    flags.add("optimizer", optimizer, "What the table's shards apply").one_of({"adagrad", "sgd"});
    flags.add("learning-rate", learning_rate, "Default: by the features in a row")
        .between(1e-9, 10);
    flags.add("batch", batch, "Rows in an update, over all partitions (default: by size)")
        .at_least(1);
    flags.add("staleness", staleness, "Updates that a batch may miss; 1 halves the steps")
        .between(0, 1);
    flags.add("epochs", epochs, "Most passes over the rows").limits_length();
    flags
        .add("tolerance", tolerance,
             "Share of the objective that counts as a change; 0 runs all epochs")
        .between(0, 1);
    labels.declare(flags, Learns::kBoth);
    training.declare(flags, "epochs");
    flags.load_ignores({"factors", "l2", "factor-l2", "optimizer", "learning-rate", "batch",
                        "staleness", "epochs", "tolerance"});
  }

  // Two classes, or else numbers: ratings look like classes, but are in order.
  Target target(const Schema& schema) const {
    LabelOptions own = labels;
    const Column& label = label_column(schema);
    const bool has_many = label.too_many_values || label.values.size() > 2;
    if (!training.model && !own.task && !own.positive && has_many &&
        label.type == Column::Type::kNumber) {
      own.task = "regression";
    }
    Target target = continued_target(schema, own, Learns::kBoth, training.model);
    if (target.task == Task::kMulticlass) {
      refuse(
          "fm predicts a number or one of two classes, not {}; set one against the rest "
          "with --positive",
          target.text());
    }
    return target;
  }

  uint32_t factor_count() const {
    constexpr uint32_t kUsual = 8;
    if (!training.model) return factors.value_or(kUsual);
    const uint32_t earlier = ModelHeader::read(training.model.result()).factors;
    if (factors && *factors != earlier) {
      refuse("--factors {} differs from the {} of --model", *factors, earlier);
    }
    return earlier;
  }

  // Every partition writes to every other for each batch, which takes some rows to pay for.
  uint64_t batches(uint64_t rows, uint32_t partitions) const {
    const uint64_t worthwhile = uint64_t{512} * std::max(partitions, 2U);
    const uint64_t size = batch.value_or(std::clamp<uint64_t>(rows / 32, 8, worthwhile));
    return (rows - 1) / size + 1;
  }
};

}  // namespace bsp::apps
