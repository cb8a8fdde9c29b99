// A factorization machine on a sparse table. Each partition has a share of the rows and a shard of
// the features, and gives some of its rows to every mini-batch, so the input's order does not
// matter. No process ever holds the whole model.
#include <fmt/format.h>

#include "apps/common/training.h"
#include "apps/fm/state.h"
#include "bsp/partition.h"

namespace bsp::apps {
namespace {

TableSpec table_spec(const FmState& state) {
  return {"features", state.spec.width(), state.optimizer,
          [spread = state.spread](Random& random, std::span<float> row) {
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
    PagedVector<float> best;    // All its rows, as they were after the best epoch.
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
    const Scale units = label_scale(schema, target.task);
    TrainingSplit split =
        split_rows(std::move(training), std::move(validation), target, options.training, context);
    repeat_heavy_rows(split, schema);
    return {FmRows::make(std::move(split.training), own, units, true, context),
            FmRows::make(std::move(split.validation), own, units, false, context)};
  }

  State init(Context& context) const { return initial_state(options, context); }

  void compute(Here& here, const FmState& state, FmSums& out, Context& context) const;

  Next update(State& state, const FmSums& total, Context& context) const {
    return advance(state, total, options, context);
  }

  void write(Here& here, const FmState& state, PartFile& file, Context& context) const;
  void finish(const FmState& state, Output& output) const;

  void inherit(const FmState& state, SparseTable& table, FmSums& out, const Context& context) const;
};

Fm::Parameters open_tables(Fm::Here& here, const FmState& state, const Context& context) {
  Fm::Shard& shard = here.shard();
  return {{here, shard.features, table_spec(state), context},
          {here, shard.bias, {"bias", 1, state.optimizer}, context}};
}

void count_rows(const Fm::Data& data, const FmState& state, FmSums& out) {
  const FmRows& rows = data.training;
  out.labels.add(rows.label_view(state.spec.task, 0, rows.labels.size()));
  const auto& offsets = rows.entries.offsets;
  for (size_t row = 0; row < rows.labels.size(); ++row) {
    out.entries += rows.weight(row) * static_cast<double>(offsets[row + 1] - offsets[row]);
  }
  out.most_entries = rows.entries.keys.size();
  out.most_validation_entries = data.validation.entries.keys.size();
}

void save_best(Fm::Shard& shard, size_t width) {
  shard.best.resize(shard.features.size() * width);
  for (size_t number = 0; number < shard.features.size(); ++number) {
    std::ranges::copy(shard.features.row(number), &shard.best[number * width]);
  }
}

void train(Fm::Here& here, const FmState& state, Fm::Parameters& parameters, FmSums& out) {
  const FmPass& pass = state.pass;
  auto& [table, bias] = parameters;
  if (const auto batch = pass.batch_to_use()) {
    const BatchSlice slice(here.input().training, *batch, pass.batches);
    out.gradient_sums = differentiate_slice(slice, state.spec, table, bias.values()[0]);
    table.push();
    bias.push(
        std::array{static_cast<float>(out.gradient_sums.slopes * state.batches / state.weight)});
  }
  if (const auto batch = pass.batch_to_pull()) {
    table.pull(BatchSlice(here.input().training, *batch, pass.batches).keys());
    bias.pull();
  }
  if (!pass.ends()) return;
  const FmRows& rows = here.input().training;
  out.labels.add(rows.label_view(state.spec.task, 0, rows.labels.size()));
}

void validate(Fm::Here& here, const FmState& state, Fm::Parameters& parameters, FmSums& out,
              const Context& context) {
  const FmPass& pass = state.pass;
  auto& [table, bias] = parameters;
  const FmRows& rows = here.input().validation;
  PagedVector<float>& scores = here.shard().scores;
  if (const auto batch = pass.batch_to_use()) {
    score_slice({rows, *batch, pass.batches}, state.spec, table, bias.values()[0], scores);
  }
  if (const auto batch = pass.batch_to_pull()) {
    table.peek(BatchSlice(rows, *batch, pass.batches).keys());
    bias.pull();
  }
  if (!pass.ends()) return;
  if (!scores.empty()) {
    out.validation.add_scores(rows.label_view(state.spec.task, 0, scores.size()), scores.data(),
                              MetricSums::Extent::kAll);
  }
  scores.clear();
  out.features = here.shard().features.size();
  if (context.partition == 0) out.bias = bias.values()[0];
}

void Fm::compute(Here& here, const FmState& state, FmSums& out, Context& context) const {
  const FmPass& pass = state.pass;
  if (pass.kind == Kind::kCountRows) return count_rows(here.input(), state, out);
  Shard& shard = here.shard();
  Parameters parameters = open_tables(here, state, context);
  if (state.finishes_counts) finish_counts(shard.features, shard.inherited, state.weight);
  if (state.saves_best) save_best(shard, state.spec.width());

  if (pass.kind == Kind::kLoadModel) return inherit(state, parameters.table, out, context);
  if (pass.kind == Kind::kTrain) return train(here, state, parameters, out);
  if (pass.kind == Kind::kValidate) return validate(here, state, parameters, out, context);
  if (pass.tick == 0) {
    shard.inherited = shard.features.size();
    if (context.partition == 0) parameters.bias.set(std::array{static_cast<float>(state.bias)});
  }
  count_features({here.input().training, pass.tick, pass.batches}, parameters.table);
}

// Each partition reads one of the earlier model's parts in a step, and sends its rows to their
// shards.
void Fm::inherit(const FmState& state, SparseTable& table, FmSums& out,
                 const Context& context) const {
  const uint64_t part = state.pass.tick * context.partitions + context.partition;
  if (part >= earlier().parts().size()) return;
  const FeatureKeys before = FeatureKeys::read(earlier().result());
  const FeatureKeys now = features(context.schema);
  const size_t width = state.spec.width();
  ModelHeader header = ModelHeader::read(earlier().result());
  header.units = header.units_to_continue_in(state.units);
  std::vector<uint64_t> keys;
  std::vector<float> rows;
  out.features = read_part(earlier().parts(), part, header, [&](uint64_t key) {
    keys.push_back(now.inherit(key, before));
    rows.resize(rows.size() + width);
    return &rows[rows.size() - width + RowLayout::kWeight];
  });
  table.set(keys, rows);
}

void Fm::write(Here& here, const FmState& state, PartFile& file, Context& context) const {
  open_tables(here, state, context);
  const Shard& shard = here.shard();
  write_part(shard.features, state.table_is_best ? std::span<const float>() : shard.best,
             state.spec, features(context.schema), state.units, file);
}

void Fm::finish(const FmState& state, Output& output) const {
  const Target target = options.target(output.schema);
  const FeatureKeys own = features(output.schema);
  const FmSpec& spec = state.spec;
  const uint64_t batch = (state.batched_rows() - 1) / state.batches + 1;
  Json& result = output.result;
  result["rows"] = state.rows;
  result["epochs"] = state.epochs;
  if (options.training.patience > 0) {
    result["best_epoch"] = std::min(state.stopping.best_round(), state.epochs);
  }
  result["batch"] = batch;
  result["l2"] = spec.weight_penalty / state.weight;
  if (options.factor_l2) result["factor_l2"] = *options.factor_l2;

  output.summary = fmt::format(
      "A factorization machine of {} features with {} factors for {}, in part-*.csv\n{}{}"
      "Training on {} rows, {} epochs in batches of {}\n",
      state.features, spec.factors, target.text(), own.summary(),
      options.training.differences(output.schema, own.schema()), state.rows, state.epochs, batch);
  report_validation(state.validation, output);
  report_ending("--epochs", output, options.tolerance > 0);
  target.describe(result);
  const double intercept = state.units.center + state.units.spread * state.bias;
  ModelHeader header{spec.factors, intercept, state.features, state.partitions};
  if (spec.task == Task::kRegression) header.units = state.units;
  header.describe(result);
  own.describe(result);
}

}  // namespace
}  // namespace bsp::apps

BSP_APP(bsp::apps::Fm, "fm", "A factorization machine, for ratings and clicks");
