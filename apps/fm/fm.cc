// A factorization machine on a sparse table. Each partition has a share of the rows and a shard of
// the features, and gives some of its rows to every mini-batch, so the input's order is of no
// account. No process ever holds the whole model.
#include <fmt/format.h>

#include "apps/common/encoding.h"
#include "apps/common/heavy_rows.h"
#include "apps/fm/state.h"
#include "bsp/partition.h"

namespace bsp::apps {
namespace {

TableSpec table_spec(const FmState& course) {
  return {"features", course.design.width(), course.optimizer,
          [spread = course.spread](Random& random, std::span<float> row) {
            for (float& factor : row.subspan(RowLayout::kWeight + 1)) {
              factor = spread * static_cast<float>(2 * random.uniform() - 1);
            }
          }};
}

struct Fm {
  static constexpr Input kInput = Input::kLabelled;
  using Options = FmOptions;
  using Scorer = FmScorer;
  using State = FmState;
  using Partial = FmSums;
  using Here = Partition<Fm>;
  using Kind = FmPass::Kind;
  Options options;

  struct Data {
    FmRows training;
    FmRows validation;
  };

  struct Shard {
    TableShard features;
    TableShard bias;
    uint64_t inherited = 0;     // The rows of `features` that a warm start has brought.
    PagedVector<float> kept;    // All its rows, as they were after the best epoch.
    PagedVector<float> scores;  // Of the validation rows, so far in this pass.
  };

  struct Parameters {
    SparseTable table;
    DenseVariable bias;
  };

  const Model& earlier() const { return options.training.model; }
  FeatureKeys features(const Schema& schema) const {
    return FeatureKeys::of(schema, options.ids, earlier());
  }

  Data load(Table training, Table validation, Context& context) const {
    const Schema& schema = context.schema;
    options.training.check(schema, "fm");
    const Target target = options.target(schema);
    const FeatureKeys own = features(schema);
    const LabelUnits units = LabelUnits::of(schema, target.task);
    TrainingSplit split =
        split_rows(std::move(training), std::move(validation), target, options.training, context);
    repeat_heavy_rows(split, schema);
    return {FmRows::make(std::move(split.training), own, units, true, context),
            FmRows::make(std::move(split.validation), own, units, false, context)};
  }

  State init(Context& context) const { return begin_course(options, context); }

  void compute(Here& here, const FmState& course, FmSums& out, Context& context) const;

  Next update(State& state, const FmSums& total, Context& context) const {
    return advance(state, total, options, context);
  }

  void write(Here& here, const FmState& course, PartFile& file, Context& context) const;
  void finish(const FmState& course, Output& output) const;

  void inherit(const FmState& course, SparseTable& table, FmSums& out,
               const Context& context) const;
};

Fm::Parameters open_tables(Fm::Here& here, const FmState& course, const Context& context) {
  Fm::Shard& shard = here.shard();
  return {{here, shard.features, table_spec(course), context},
          {here, shard.bias, {"bias", 1, course.optimizer}, context}};
}

void survey(const Fm::Data& data, const FmState& course, FmSums& out) {
  const FmRows& rows = data.training;
  out.labels.add(rows.outcomes(course.design.task, 0, rows.labels.size()));
  const auto& offsets = rows.entries.offsets;
  for (size_t row = 0; row < rows.labels.size(); ++row) {
    out.entries += rows.weight(row) * static_cast<double>(offsets[row + 1] - offsets[row]);
  }
  out.most_entries = rows.entries.keys.size();
  out.most_validation_entries = data.validation.entries.keys.size();
}

void keep(Fm::Shard& shard, size_t width) {
  shard.kept.resize(shard.features.size() * width);
  for (size_t number = 0; number < shard.features.size(); ++number) {
    std::ranges::copy(shard.features.row(number), &shard.kept[number * width]);
  }
}

void train(Fm::Here& here, const FmState& course, Fm::Parameters& parameters, FmSums& out) {
  const FmPass& pass = course.pass;
  auto& [table, bias] = parameters;
  if (const auto batch = pass.batch_to_use()) {
    const BatchSlice slice(here.input().training, *batch, pass.batches);
    out.descent = differentiate_slice(slice, course.design, table, bias.values()[0]);
    table.push();
    bias.push(std::array{static_cast<float>(out.descent.slopes * course.batches / course.weight)});
  }
  if (const auto batch = pass.batch_to_pull()) {
    table.pull(BatchSlice(here.input().training, *batch, pass.batches).keys());
    bias.pull();
  }
  if (!pass.ends()) return;
  const FmRows& rows = here.input().training;
  out.labels.add(rows.outcomes(course.design.task, 0, rows.labels.size()));
}

void validate(Fm::Here& here, const FmState& course, Fm::Parameters& parameters, FmSums& out,
              const Context& context) {
  const FmPass& pass = course.pass;
  auto& [table, bias] = parameters;
  const FmRows& rows = here.input().validation;
  PagedVector<float>& scores = here.shard().scores;
  if (const auto batch = pass.batch_to_use()) {
    score_slice({rows, *batch, pass.batches}, course.design, table, bias.values()[0], scores);
  }
  if (const auto batch = pass.batch_to_pull()) {
    table.peek(BatchSlice(rows, *batch, pass.batches).keys());
    bias.pull();
  }
  if (!pass.ends()) return;
  if (!scores.empty()) {
    out.validation.add_scores(rows.outcomes(course.design.task, 0, scores.size()), scores.data(),
                              MetricSums::Extent::kAll);
  }
  scores.clear();
  out.features = here.shard().features.size();
  if (context.partition == 0) out.bias = bias.values()[0];
}

void Fm::compute(Here& here, const FmState& course, FmSums& out, Context& context) const {
  const FmPass& pass = course.pass;
  if (pass.kind == Kind::kCountRows) return survey(here.input(), course, out);
  Shard& shard = here.shard();
  Parameters parameters = open_tables(here, course, context);
  if (course.settles) settle(shard.features, shard.inherited, course.weight);
  if (course.keeps) keep(shard, course.design.width());

  if (pass.kind == Kind::kLoadModel) return inherit(course, parameters.table, out, context);
  if (pass.kind == Kind::kTrain) return train(here, course, parameters, out);
  if (pass.kind == Kind::kValidate) return validate(here, course, parameters, out, context);
  if (pass.tick == 0) {
    shard.inherited = shard.features.size();
    if (context.partition == 0) parameters.bias.set(std::array{static_cast<float>(course.bias)});
  }
  count_features({here.input().training, pass.tick, pass.batches}, parameters.table);
}

// Each partition reads one of the earlier model's parts in a step, and sends its rows to their
// shards.
void Fm::inherit(const FmState& course, SparseTable& table, FmSums& out,
                 const Context& context) const {
  const uint64_t part = course.pass.tick * context.partitions + context.partition;
  if (part >= earlier().parts().size()) return;
  const FeatureKeys before = FeatureKeys::read(earlier().result());
  const FeatureKeys now = features(context.schema);
  const size_t width = course.design.width();
  ModelHeader head = ModelHeader::read(earlier().result());
  head.units = head.units_to_continue_in(course.units);
  std::vector<uint64_t> keys;
  std::vector<float> rows;
  out.features = read_part(earlier().parts(), part, head, [&](uint64_t key) {
    keys.push_back(now.inherit(key, before));
    rows.resize(rows.size() + width);
    return &rows[rows.size() - width + RowLayout::kWeight];
  });
  table.set(keys, rows);
}

void Fm::write(Here& here, const FmState& course, PartFile& file, Context& context) const {
  open_tables(here, course, context);
  const Shard& shard = here.shard();
  write_part(shard.features, course.table_is_best ? std::span<const float>() : shard.kept,
             course.design, features(context.schema), course.units, file);
}

void Fm::finish(const FmState& course, Output& output) const {
  const Target target = options.target(output.schema);
  const FeatureKeys own = features(output.schema);
  const FmSpec& design = course.design;
  const uint64_t batch = (course.batched_rows() - 1) / course.batches + 1;
  Json& result = output.result;
  result["rows"] = course.rows;
  result["epochs"] = course.epochs;
  if (options.training.patience > 0) {
    result["best_epoch"] = std::min(course.stopping.best_round(), course.epochs);
  }
  result["batch"] = batch;
  result["l2"] = design.weight_penalty / course.weight;
  if (options.factor_l2) result["factor_l2"] = *options.factor_l2;

  output.summary = fmt::format(
      "A factorization machine of {} features with {} factors for {}, in part-*.csv\n{}{}"
      "Training on {} rows, {} epochs in batches of {}\n",
      course.features, design.factors, target.text(), own.summary(),
      earlier()
          ? unknown_to_model(output.schema, own.schema()) + list_new_units(output.schema, earlier())
          : "",
      course.rows, course.epochs, batch);
  report_validation(course.validation, output);
  report_ending("--epochs", output, options.tolerance > 0);
  target.describe(result);
  const double intercept = course.units.center + course.units.scale * course.bias;
  ModelHeader head{design.factors, intercept, course.features, course.partitions};
  if (design.task == Task::kRegression) head.units = course.units;
  head.describe(result);
  own.describe(result);
}

}  // namespace
}  // namespace bsp::apps

BSP_APP(bsp::apps::Fm, "fm", "A factorization machine, for ratings and clicks");
