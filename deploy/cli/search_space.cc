#include "deploy/cli/search_space.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "deploy/job/option_values.h"
#include "io/base/error.h"

namespace bsp::deploy {
namespace {

constexpr uint32_t kDrawsForEach = 100;
// Whole numbers up to this are exact as doubles.
constexpr double kLargestWhole = 0x1p53;

[[noreturn]] void refuse_sweep(const std::string& name, std::string_view why) {
  throw Error(Status::kBadInput, fmt::format("--sweep {}: {}", name, why));
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

void add_flag(proto::Sweep::Setting& setting, const std::string& name, const std::string& value) {
  proto::JobParameters::Flag& flag = *setting.add_flags();
  flag.set_name(name);
  flag.set_value(value);
}

}  // namespace

SearchSpace::SearchSpace(runtime::Plugin& plugin,
                         const std::vector<std::pair<std::string, std::string>>& axes)
    : scratch_(plugin.clone()) {
  for (const auto& [name, text] : axes) {
    if (std::ranges::count(axes_, name, &Axis::name) > 0) refuse_sweep(name, "it is swept twice");
    if (name != "seed" && scratch_.flag(name).is_path())
      refuse_sweep(name, "trials share their files, so a path cannot be swept");
    axes_.push_back(parse(name, text));
  }
}

std::string SearchSpace::spell(const std::string& name, std::string_view value) const {
  try {
    if (name == "seed") return std::to_string(parse_count(trimmed(value), 0, UINT64_MAX));
  } catch (const std::invalid_argument& error) {
    refuse_sweep(name, error.what());
  }
  scratch_.set_flag(name, std::string(trimmed(value)));
  return scratch_.flag(name).get().value();
}

SearchSpace::Axis SearchSpace::parse(const std::string& name, std::string_view text) const {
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

SearchSpace::Settings SearchSpace::grid() const {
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
        add_flag(*longer.Add() = shorter, axis.name,
                 is_range ? std::to_string(whole) : axis.values[i]);
      }
    }
    settings.Swap(&longer);
  }
  return settings;
}

std::string SearchSpace::pick(const Axis& axis, Random& random) const {
  if (!axis.values.empty()) return axis.values[random.below(axis.values.size())];
  const double end = axis.most + (axis.is_whole ? 1 : 0);
  const double value =
      axis.is_logarithmic
          ? std::exp(std::lerp(std::log(axis.least), std::log(end), random.uniform()))
          : std::lerp(axis.least, end, random.uniform());
  // Few digits are easy to type again, and do not depend on whose exp() it was.
  const double rounded = axis.is_whole ? std::floor(value)
                                       : std::strtod(fmt::format("{:.4g}", value).c_str(), nullptr);
  const double inside = std::clamp(rounded, axis.least, axis.most);
  return axis.is_whole ? std::to_string(static_cast<int64_t>(inside))
                       : spell(axis.name, fmt::format("{}", inside));
}

SearchSpace::Settings SearchSpace::draw(uint32_t count, uint64_t seed) const {
  Settings settings;
  std::set<std::string> seen;
  for (uint32_t draw = 0; draw < count * kDrawsForEach && seen.size() < count; ++draw) {
    Random random(seed, 0, draw);
    proto::Sweep::Setting setting;
    for (const Axis& axis : axes_) add_flag(setting, axis.name, pick(axis, random));
    if (seen.insert(setting.SerializeAsString()).second) settings.Add(std::move(setting));
  }
  return settings;
}

}  // namespace bsp::deploy
