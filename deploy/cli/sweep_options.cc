#include "deploy/cli/sweep_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "bsp/random.h"
#include "runtime/sweep/ranking.h"

namespace bsp::deploy {
namespace {

constexpr uint32_t kMostFolds = 100;
constexpr uint32_t kMostAtOnce = 256;
constexpr uint32_t kMostTrials = 1000;
constexpr uint32_t kDrawsForEach = 100;
// Whole numbers up to this are exact as doubles.
constexpr double kLargestWhole = 0x1p53;

[[noreturn]] void refuse_sweep(const std::string& name, std::string_view why) {
  throw Error(Status::kBadInput, "--sweep {}: {}", name, why);
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// The settings that --sweep describes. Each function throws Error for bad usage.
class SearchSpace {
 public:
  using Settings = google::protobuf::RepeatedPtrField<proto::Sweep::Setting>;

  // Each axis is an option's name, and its values as they were given.
  SearchSpace(runtime::Plugin& plugin, const std::vector<std::pair<std::string, std::string>>& axes)
      : scratch_(plugin.clone()) {
    for (const auto& [name, text] : axes) {
      if (std::ranges::count(axes_, name, &Axis::name) > 0) refuse_sweep(name, "it is swept twice");
      if (name != "seed" && scratch_.flag(name).is_path())
        refuse_sweep(name, "trials share their files, so a path cannot be swept");
      axes_.push_back(parse(name, text));
    }
  }

  // The last axis changes fastest.
  Settings grid() const {
    Settings settings;
    settings.Add();
    for (const Axis& axis : axes_) {
      const bool is_range = axis.values.empty();
      if (is_range && (!axis.is_whole || axis.is_logarithmic))
        refuse_sweep(axis.name, "to draw from that range, add --random-trials N");
      const size_t count =
          is_range ? static_cast<size_t>(axis.most - axis.least) + 1 : axis.values.size();
      if (count > kMostTrials / static_cast<size_t>(settings.size())) {
        refuse_sweep(axis.name,
                     fmt::format("the grid has more than {} settings; --random-trials N draws "
                                 "some of them",
                                 kMostTrials));
      }
      Settings longer;
      for (const proto::Sweep::Setting& shorter : settings) {
        for (size_t i = 0; i < count; ++i) {
          const auto whole = static_cast<int64_t>(axis.least) + static_cast<int64_t>(i);
          runtime::set_name_and_value(*(*longer.Add() = shorter).add_flags(), axis.name,
                                      is_range ? std::to_string(whole) : axis.values[i]);
        }
      }
      settings.Swap(&longer);
    }
    return settings;
  }

  // All different, and fewer if the space has no more.
  Settings draw(uint32_t count, uint64_t seed) const {
    Settings settings;
    std::set<std::string> seen;
    for (uint32_t draw = 0; draw < count * kDrawsForEach && seen.size() < count; ++draw) {
      Random random(seed, 0, draw);
      proto::Sweep::Setting setting;
      for (const Axis& axis : axes_)
        runtime::set_name_and_value(*setting.add_flags(), axis.name, pick(axis, random));
      if (seen.insert(setting.SerializeAsString()).second) settings.Add(std::move(setting));
    }
    return settings;
  }

 private:
  struct Axis {
    std::string name;
    std::vector<std::string> values;  // Empty in a range.
    double least = 0;
    double most = 0;
    bool is_whole = false;
    bool is_logarithmic = false;
  };

  Axis parse(const std::string& name, std::string_view text) const {
    const std::string kind = name == "seed" ? "N" : scratch_.flag(name).value_name();
    Axis axis{.name = name, .is_whole = kind == "N"};
    if ((axis.is_whole || kind == "NUMBER") && text.find("..") != std::string_view::npos) {
      axis.is_logarithmic = text.starts_with("log:");
      text.remove_prefix(axis.is_logarithmic ? 4 : 0);
      const size_t dots = text.find("..");
      axis.least = std::strtod(spell(name, text.substr(0, dots)).c_str(), nullptr);
      axis.most = std::strtod(spell(name, text.substr(dots + 2)).c_str(), nullptr);
      if (axis.least > axis.most) refuse_sweep(name, "a range starts with its lesser end");
      if (axis.is_logarithmic && axis.least <= 0) refuse_sweep(name, "a log: range starts above 0");
      if (axis.is_whole && std::max(axis.most, -axis.least) >= kLargestWhole)
        refuse_sweep(name, "the ends of that range are too large");
      return axis;
    }
    if (trimmed(text).empty()) refuse_sweep(name, "it has no values");
    const char separator = text.find(';') != std::string_view::npos ? ';' : ',';
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find(separator, start), text.size());
      const std::string value = spell(name, text.substr(start, end - start));
      if (std::ranges::count(axis.values, value) > 0) refuse_sweep(name, value + " is there twice");
      axis.values.push_back(value);
      if (axis.values.size() > kMostTrials)
        refuse_sweep(name, fmt::format("it has more than {} values", kMostTrials));
    }
    return axis;
  }

  // The one spelling of the value, which the option has accepted.
  std::string spell(const std::string& name, std::string_view value) const {
    try {
      if (name == "seed") return std::to_string(parse_count(trimmed(value), 0, UINT64_MAX));
    } catch (const std::invalid_argument& error) {
      refuse_sweep(name, error.what());
    }
    scratch_.set_flag(name, std::string(trimmed(value)));
    return scratch_.flag(name).get().value();
  }

  std::string pick(const Axis& axis, Random& random) const {
    if (!axis.values.empty()) return axis.values[random.below(axis.values.size())];
    const double end = axis.most + (axis.is_whole ? 1 : 0);
    const double value =
        axis.is_logarithmic
            ? std::exp(std::lerp(std::log(axis.least), std::log(end), random.uniform()))
            : std::lerp(axis.least, end, random.uniform());
    // Few digits are easy to type again, and do not depend on whose exp() it was.
    const double rounded = axis.is_whole
                               ? std::floor(value)
                               : std::strtod(fmt::format("{:.4g}", value).c_str(), nullptr);
    const double inside = std::clamp(rounded, axis.least, axis.most);
    return axis.is_whole ? std::to_string(static_cast<int64_t>(inside))
                         : spell(axis.name, fmt::format("{}", inside));
  }

  mutable runtime::Plugin scratch_;
  std::vector<Axis> axes_;
};

proto::Ranking parse_ranking(std::string_view text) {
  const bool has_direction = text.starts_with("min:") || text.starts_with("max:");
  const std::string name(text.substr(has_direction ? 4 : 0));
  const auto maximises =
      has_direction ? text.starts_with("max:") : runtime::sweep::is_more_better(name);
  if (name.empty()) throw std::invalid_argument("name a metric, such as auc");
  if (!maximises) {
    throw std::invalid_argument(
        fmt::format("say which way '{0}' is better: write min:{0} or max:{0}", name));
  }
  proto::Ranking ranking;
  ranking.set_metric(name);
  ranking.set_maximises(*maximises);
  return ranking;
}

proto::RowSample parse_fold(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) throw std::invalid_argument("write it like 2/5");
  proto::RowSample sample;
  sample.set_folds(parse_count(text.substr(slash + 1), 2, kMostFolds));
  sample.set_number(parse_count(text.substr(0, slash), 1, sample.folds()) - 1);
  return sample;
}

void refuse_if(bool is_wrong, const std::string& message) {
  if (is_wrong) refuse(message);
}

}  // namespace

SweepOptions::SweepOptions(Options& options, runtime::Plugin& plugin,
                           std::map<std::string, Options::Option> app_options)
    : plugin_(plugin), app_options_(std::move(app_options)) {
  options.group("Many trials");
  options
      .add("sweep", "NAME=A,B",
           "Try these values of one of the app's options, or of seed; may repeat, for a grid",
           [this](const std::string& value) { add_axis(value); })
      ->take_all();
  options.count("random-trials",
                "Draw so many settings instead; --sweep then takes A..B and log:A..B too", 1,
                kMostTrials, random_trials_);
  const Input input = plugin.app().traits().input;
  if (input == Input::kTable || input == Input::kWeighted || input == Input::kLabelled)
    add_sample_options(options);
  options.add(
      "rank-by", "METRIC", "Such as auc, min:NAME or max:NAME (default: the validation loss)",
      [this](const std::string& value) { *sweep_.mutable_ranking() = parse_ranking(value); });
  options.count("prune-after",
                "Stop a trial that is behind the median of the earlier ones after so many "
                "validations, twice as many, and so on",
                1, UINT32_MAX, [this](uint64_t n) { sweep_.set_prune_after(n); });
  options.count("trials-at-once", "Trials that run together (default 8)", 1, kMostAtOnce,
                [this](uint64_t n) { sweep_.set_at_once(n); });
}

void SweepOptions::add_sample_options(Options& options) {
  options.count("folds", "Cross-validate each setting on so many folds", 2, kMostFolds,
                [this](uint64_t n) { sweep_.set_folds(n); });
  options.count("bags", "Train each setting on so many resamples of the rows", 2, kMostTrials,
                [this](uint64_t n) { sweep_.set_bags(n); });
  options.add("fold", "I/K", "Run on one of those folds alone",
              [this](const std::string& value) { samples_.push_back(parse_fold(value)); });
  options.count("bag", "Run on one of those bags alone", 1, kMostTrials,
                [this](uint64_t n) { samples_.emplace_back().set_number(n - 1); });
}

void SweepOptions::add_axis(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos)
    throw std::invalid_argument(fmt::format("'{}' has no values; write NAME=A,B", text));
  const std::string name = text.substr(0, equals);
  if (const auto option = app_options_.find(name); option != app_options_.end()) {
    option->second->required(false);
  } else if (name != "seed") {
    std::string names;
    for (const Flag& flag : plugin_.flags()) names += flag.is_path() ? "" : flag.name() + ", ";
    throw std::invalid_argument(fmt::format("'{}' is not one of {}seed", name, names));
  }
  axes_.emplace_back(name, text.substr(equals + 1));
}

void SweepOptions::check(const JobRequest& request) const {
  const size_t ways = samples_.size() + (sweep_.has_folds() ? 1 : 0) + (sweep_.has_bags() ? 1 : 0);
  refuse_if(ways > 1, "give only one of --folds, --bags, --fold and --bag");
  const bool has_folds = sweep_.has_folds() || (!samples_.empty() && samples_[0].has_folds());
  refuse_if(has_folds && request.input.validation_paths_size() > 0,
            "--validation cannot go with folds, which validate on the rows that they leave out");
  refuse_if(axes_.empty() && random_trials_ > 0, "--random-trials needs --sweep");
  refuse_if(axes_.empty() && sweep_.has_prune_after(), "--prune-after needs --sweep");
  refuse_if(
      axes_.empty() && ways == samples_.size() && (sweep_.has_ranking() || sweep_.has_at_once()),
      "--rank-by and --trials-at-once need --sweep, --folds or --bags");
}

void SweepOptions::apply(JobRequest& request) {
  check(request);
  proto::JobParameters& parameters = request.parameters;
  if (!samples_.empty()) *parameters.mutable_sample() = samples_.front();
  const uint32_t samples = sweep_.folds() + sweep_.bags();
  if (axes_.empty() && samples == 0) return;
  const SearchSpace space(plugin_, axes_);
  *sweep_.mutable_settings() =
      random_trials_ > 0 ? space.draw(random_trials_, parameters.seed()) : space.grid();
  const uint64_t trials = uint64_t{std::max(samples, 1U)} * sweep_.settings_size();
  refuse_if(trials > kMostTrials,
            fmt::format("that is {} trials, over the limit of {}", trials, kMostTrials));
  if (parameters.has_step_limit()) sweep_.set_step_limit(parameters.step_limit());
  parameters.clear_step_limit();
  *parameters.mutable_sweep() = sweep_;
}

}  // namespace bsp::deploy
