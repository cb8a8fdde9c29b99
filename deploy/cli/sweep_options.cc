#include "deploy/cli/sweep_options.h"

#include <fmt/core.h>

#include "deploy/cli/search_space.h"
#include "runtime/sweep/ranking.h"

namespace bsp::deploy {
namespace {

constexpr uint32_t kMostFolds = 100;
constexpr uint32_t kMostAtOnce = 256;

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
      .repeats();
  options.count("random-trials",
                "Draw so many settings instead; --sweep then takes A..B and log:A..B too", 1,
                kMostTrials, [this](uint64_t n) { random_trials_ = n; });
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
    option->second.required(false);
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
