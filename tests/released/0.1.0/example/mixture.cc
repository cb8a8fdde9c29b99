// Fits a mixture of Gaussians to one column, by expectation-maximisation.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "bsp/bsp.h"

struct Mixture {
  struct Options {
    std::string column;
    int k = 2;

    void declare(bsp::Flags& flags) {
      flags.add("column", column, "The column to model").required();
      flags.add("k", k, "Number of components").between(1, 1000);
      flags.load_ignores({"k"});
    }
  } options;

  struct Data {
    uint64_t first_row = 0;
    std::vector<double> values;
  };

  struct Component {
    double weight, mean, stddev;
  };

  struct State {
    std::vector<Component> components;
    double log_likelihood = std::numeric_limits<double>::lowest();
  };

  struct Partial {
    bsp::Sum<double> log_likelihood;
    // For each component, over its share of every row: 1, x - mean and (x - mean)^2.
    bsp::SumArray<double> mass, offsets, squares;
  };

  const bsp::Column& column(const bsp::Schema& schema) const {
    return schema.columns[schema.find(options.column)];
  }

  // Master, once: spread the components over the data.
  State init(bsp::Context& context) const {
    const bsp::Column& x = column(context.schema);
    if (x.type != bsp::Column::Type::kNumber || x.missing > 0 || x.min == x.max) {
      throw bsp::InputError("column '" + x.name + "' must hold numbers that vary, with no gaps");
    }
    State state;
    for (int c = 0; c < options.k; ++c) {
      const double place = (2.0 * c + 1) / options.k - 1;
      state.components.push_back({1.0 / options.k, x.mean + 2 * place * x.stddev, x.stddev});
    }
    return state;
  }

  // Worker, once for each partition: keep what the steps need.
  Data load(bsp::Table table, bsp::Context& context) const {
    return {table.first_row, std::move(table.numbers[context.schema.find(options.column)])};
  }

  // Divides x among the components, and returns its log-likelihood.
  static double share_out(double x, const State& state, std::vector<double>& shares) {
    shares.clear();
    for (const auto& [weight, mean, stddev] : state.components) {
      const double z = (x - mean) / stddev;
      shares.push_back(std::log(weight / stddev) - z * z / 2);
    }
    const double top = std::ranges::max(shares);
    double sum = 0;
    for (double& share : shares) sum += share = std::exp(share - top);
    for (double& share : shares) share /= sum;
    return top + std::log(sum / std::sqrt(2 * std::numbers::pi));
  }

  // Worker, every step: expectation.
  void compute(const Data& data, const State& state, Partial& out, bsp::Context&) const {
    for (auto* sums : {&out.mass, &out.offsets, &out.squares}) sums->resize(options.k);
    std::vector<double> shares;
    for (const double x : data.values) {
      out.log_likelihood += share_out(x, state, shares);
      for (int c = 0; c < options.k; ++c) {
        const double offset = x - state.components[c].mean;
        out.mass[c] += shares[c];
        out.offsets[c] += shares[c] * offset;
        out.squares[c] += shares[c] * offset * offset;
      }
    }
  }

  // Master, every step: maximisation.
  bsp::Next update(State& state, const Partial& total, bsp::Context& context) const {
    const auto rows = static_cast<double>(context.schema.rows);
    const double before = std::exchange(state.log_likelihood, total.log_likelihood / rows);
    context.metric("log_likelihood", state.log_likelihood);
    if (state.log_likelihood - before < 1e-9) return bsp::Next::kConverged;

    // A floor keeps a component from collapsing onto one value.
    const double least_variance = std::pow(1e-4 * column(context.schema).stddev, 2);
    for (int c = 0; c < options.k; ++c) {
      const double mass = std::max(total.mass[c], 1e-100);
      const double shift = total.offsets[c] / mass;
      const double variance = std::max(total.squares[c] / mass - shift * shift, least_variance);
      state.components[c] = {mass / rows, state.components[c].mean + shift, std::sqrt(variance)};
    }
    return bsp::Next::kContinue;
  }

  // Worker, once for each partition: its rows' likeliest components.
  void write(const Data& data, const State& state, bsp::PartFile& file, bsp::Context&) const {
    file.row("row", "component", "probability");
    std::vector<double> shares;
    for (uint64_t row = data.first_row; const double x : data.values) {
      share_out(x, state, shares);
      const auto best = std::ranges::max_element(shares);
      file.row(row++, best - shares.begin(), *best);
    }
  }

  // Master, once.
  void finish(const State& state, bsp::Output& output) const {
    output.result["column"] = options.column;
    output.result["log_likelihood"] = state.log_likelihood;
    for (const auto& [weight, mean, stddev] : state.components) {
      output.result["components"].push_back(
          {{"weight", weight}, {"mean", mean}, {"stddev", stddev}});
    }
    output.summary = "Mean log-likelihood " + std::to_string(state.log_likelihood) + "\n";
  }

  // For `bsp-run predict`: the likeliest components of new rows.
  struct Scorer : bsp::Scorer {
    State state;

    explicit Scorer(const bsp::Json& result) {
      signature.features.columns = {{.name = result.at("column")}};
      for (const bsp::Json& each : result.at("components")) {
        state.components.push_back({each.at("weight"), each.at("mean"), each.at("stddev")});
      }
      if (state.components.empty()) throw bsp::InputError("it has no components");
    }

    void score(bsp::Table table, std::span<double> out) const override {
      std::vector<double> shares;
      for (size_t row = 0; const double x : table.numbers[0]) {
        share_out(x, state, shares);
        const auto best = std::ranges::max_element(shares) - shares.begin();
        out[row++] = std::isnan(x) ? x : static_cast<double>(best);
      }
    }
  };
};

BSP_APP(Mixture, "mixture", "A mixture of Gaussians over one column");
