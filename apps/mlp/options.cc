#include "apps/mlp/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "apps/common/kernel.h"

namespace bsp::apps {
namespace {

constexpr uint32_t kUsualWidth = 100;
constexpr uint32_t kMostUnits = 65536;
constexpr size_t kMostLayers = 100;
// The master keeps five arrays of them, and result.json takes a dozen bytes for each.
constexpr size_t kMostParameters = 50'000'000;

std::vector<uint32_t> parse_widths(const std::string& text) {
  std::vector<uint32_t> widths;
  if (text == "none") return widths;
  for (const auto word : std::views::split(text, ',')) {
    const char* end = word.data() + word.size();
    const auto parsed = std::from_chars(word.data(), end, widths.emplace_back(0));
    if (parsed.ptr != end) widths.back() = 0;
  }
  const auto is_fit = [](uint32_t width) { return width >= 1 && width <= kMostUnits; };
  if (widths.empty() || widths.size() > kMostLayers || !std::ranges::all_of(widths, is_fit)) {
    refuse("--hidden takes up to {} widths from 1 to {}, such as 128,64, or 'none'; not '{}'",
           kMostLayers, kMostUnits, text);
  }
  return widths;
}

// The number of rows whose gradient costs a few times as much as clearing and adding up a Partial.
uint64_t worthwhile_slice(const MlpSpec& spec, double entries_in_row) {
  constexpr double kCostOfEntry = 32;  // In dense inputs.
  const Network& network = spec.network;
  const double units = round_up(network.widths[1], kWidthMultiple);
  const double parameters = network.parameter_count();
  const double sparse_inputs = spec.inputs.size() - spec.inputs.dense;
  const double used = std::min(sparse_inputs, kCostOfEntry * (entries_in_row + 2));
  return static_cast<uint64_t>(32 * parameters / (parameters - (sparse_inputs - used) * units));
}

}  // namespace

void MlpOptions::declare(Flags& flags) {
  flags.add("hidden", hidden,
            "Widths of the hidden layers, such as 128,64, or none (default: 100)");
  flags.add("activation", activation, "Of the hidden units (default: relu)")
      .one_of({kActivationNames.begin(), kActivationNames.end()});
  flags.add("loss", loss, "Of a regression; huber is not swayed by far outliers in the label")
      .one_of({"squared", "huber"});
  flags.add("dropout", dropout, "Share of the hidden units that each row trains without")
      .between(0, 0.95);
  flags.add("l2", l2, "Strength of the penalty on the weights (default: by the data)")
      .between(0, 1e6);
  flags.add("optimizer", optimizer, "rprop is always full-batch").one_of({"adam", "rprop"});
  flags.add("learning-rate", learning_rate, "At the start (default: 0.01 or less)")
      .between(1e-9, 10);
  flags.add("batch", batch, "Rows in an update, over all partitions; 0 is all (default: by size)");
  flags.add("local-steps", local_steps, "Updates that partitions make before they are averaged")
      .between(1, 10000);
  flags.add("epochs", epochs, "Most passes over the rows").limits_length();
  flags
      .add("tolerance", tolerance,
           "Share of the objective that counts as a gain; 0 runs all epochs")
      .between(0, 1);
  flags.add("sparse-inputs", sparse_inputs, "Most categories and LIBSVM features; the commonest")
      .at_least(1);
  for (const Flag& flag : flags) flags.load_ignores({flag.name()});
  labels.declare(flags, Learns::kBoth);
  training.declare(flags, "epochs");
  flags.load_ignores({"early-stopping"});
}

Network MlpOptions::network(uint32_t inputs, uint32_t outputs) const {
  Network network{hidden ? parse_widths(*hidden) : std::vector{kUsualWidth}};
  network.widths.insert(network.widths.begin(), inputs);
  network.widths.push_back(outputs);
  if (activation) network.activation = activation_named(*activation);
  if (network.parameter_count() > kMostParameters) {
    refuse("layers of {} have more than {} parameters; lower --hidden or --sparse-inputs",
           fmt::join(network.widths, ", "), kMostParameters);
  }
  return network;
}

void MlpOptions::check_against(const Network& earlier) const {
  const std::vector widths(earlier.widths.begin() + 1, earlier.widths.end() - 1);
  if (hidden && parse_widths(*hidden) != widths) {
    refuse("--hidden {} differs from the layers of --model", *hidden);
  }
  if (activation && activation_named(*activation) != earlier.activation) {
    refuse("--activation {} differs from that of --model", *activation);
  }
}

BatchPlan MlpOptions::batches(const MlpSpec& spec, uint64_t rows, double entries_in_row,
                              uint32_t partitions) const {
  if (optimizer == "rprop" && (batch.value_or(0) > 0 || local_steps > 1)) {
    refuse("--optimizer rprop needs the gradient of all rows; leave out --batch and --local-steps");
  }
  if (optimizer == "rprop" || batch == 0) return {};
  const uint64_t slice = worthwhile_slice(spec, entries_in_row);
  // Partitions that train on their own take no turns.
  const bool is_local = local_steps > 1;
  const uint64_t cheap = is_local ? partitions * slice : BatchPlan::least_size(partitions, slice);
  // Larger inputs can spare the rows for fewer and steadier updates.
  const auto by_rows = static_cast<uint64_t>(2 * std::sqrt(rows));
  const uint64_t size = batch.value_or(std::max(by_rows, std::min(cheap, rows / 8)));
  return BatchPlan::plan(rows, size, partitions, is_local ? 0 : slice);
}

// The default follows a normal prior on the weights: it is weaker with more rows, and for a
// regression with less noise. It is capped, or the smallest inputs would not be learnt at all.
double MlpOptions::penalty_strength(Task task, double weight, double loss) const {
  constexpr double kStrongest = 0.01;
  return l2.value_or(std::min(kStrongest, (task == Task::kRegression ? 5 * loss : 3) / weight));
}

// An epoch of few batches says little, and local steps are shorter in proportion to their number.
uint64_t MlpOptions::plateau_epochs(uint64_t batches_in_epoch) const {
  return std::clamp<uint64_t>(200 * local_steps / batches_in_epoch, 2, 10 * local_steps);
}

Optimizer MlpOptions::make_optimizer(const MlpSpec& spec, double weight) const {
  // A step of Adam moves a unit by more the more inputs it has.
  const Network& network = spec.network;
  const double widest = std::clamp(std::ranges::max(network.widths), kUsualWidth, 25 * kUsualWidth);
  // The correction of local steps holds only near where they start.
  const double usual = 0.01 * std::sqrt(kUsualWidth / widest) * std::min(1.0, 1.5 / local_steps);
  return {.method = optimizer == "rprop" ? Optimizer::Method::kRprop : Optimizer::Method::kAdam,
          .rate = learning_rate.value_or(usual),
          .l2 = penalty_strength(spec.task, weight, 0),
          .penalised = network.weight_count()};
}

}  // namespace bsp::apps
