#include "bsp/flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "bsp/model.h"

namespace bsp {
namespace {

// Removes the number at the start of `text`.
std::optional<double> take_number(std::string_view& text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || !std::isfinite(value)) return std::nullopt;
  text = {end, text.end()};
  return value;
}

std::optional<double> bytes_in_unit(std::string_view spelling) {
  std::string unit;
  for (const unsigned char c : spelling) {
    if (c != ' ') unit += static_cast<char>(std::tolower(c));
  }
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (rest == "b") return std::pow(1000.0, power + 1);
  if (rest.empty() || rest == "i" || rest == "ib") return std::pow(1024.0, power + 1);
  return std::nullopt;
}

}  // namespace

ByteSize ByteSize::parse(std::string_view text) {
  std::string_view rest = text;
  const auto number = take_number(rest);
  const auto unit = bytes_in_unit(rest);
  if (!number || !unit || *number < 0 || *number * *unit >= 0x1p63) {
    throw InputError(fmt::format("'{}' is not a size such as 4096, 64KiB or 4GiB", text));
  }
  return {static_cast<uint64_t>(*number * *unit)};
}

Flag& Flag::between(double least, double most) {
  least_ = least;
  most_ = most;
  return *this;
}

Flag& Flag::one_of(std::vector<std::string> choices) {
  choices_ = std::move(choices);
  value_name_ = fmt::to_string(fmt::join(choices_, "|"));
  return *this;
}

Flag& Flag::required() {
  required_ = true;
  return *this;
}

Flag& Flag::path() {
  is_path_ = true;
  value_name_ = "PATH";
  return *this;
}

Flag& Flag::output_path() {
  is_output_path_ = true;
  return path();
}

Flag& Flag::limits_length() {
  limits_length_ = true;
  return *this;
}

Flag& Flags::add(std::string_view name, Model& model, std::string_view help) {
  if (model_ != nullptr) throw InputError("an app may have only one bsp::Model among its options");
  model_ = &model;
  Flag& flag = add(name, model.folder, help).path();
  flag.value_name_ = "DIR";
  return flag;
}

void Flags::load_ignores(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto flag = std::ranges::find(flags_, name, &Flag::name);
    if (flag == flags_.end())
      throw InputError(fmt::format("load_ignores() names '{}', which is no option yet", name));
    flag->shapes_loading_ = false;
  }
}

std::string Flag::range() const {
  if (std::isinf(least_) && std::isinf(most_)) return "";
  if (std::isinf(most_)) return fmt::format("at least {}", least_);
  return fmt::format("from {} to {}", least_, most_);
}

std::string Flag::help() const {
  std::vector<std::string> notes;
  if (!range().empty()) notes.push_back(range());
  const std::string value = get().value_or("");
  if (required_) {
    notes.emplace_back("required");
  } else if (!value.empty() && !value_name_.empty()) {
    notes.push_back("default " + value);
  }
  return notes.empty() ? help_ : fmt::format("{} ({})", help_, fmt::join(notes, "; "));
}

void Flag::set(std::string_view text) {
  try {
    set_(*this, text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--{}: {}", name_, error.what()));
  }
}

std::string Flag::parse_text(std::string_view text) const {
  if (!choices_.empty() && std::ranges::find(choices_, text) == choices_.end()) {
    throw InputError(fmt::format("'{}' is not one of {}", text, fmt::join(choices_, ", ")));
  }
  return std::string(text);
}

double Flag::parse_number(std::string_view text) const {
  std::string_view rest = text;
  const auto value = take_number(rest);
  if (!value || !rest.empty()) throw InputError(fmt::format("'{}' is not a number", text));
  check_range(*value);
  return *value;
}

int64_t Flag::parse_integer(std::string_view text, double least, double most) const {
  const double value = parse_number(text);
  if (value != std::trunc(value)) throw InputError(fmt::format("'{}' is not a whole number", text));
  if (value < least || value > most || std::abs(value) >= 0x1p63) {
    throw InputError(fmt::format("{} is out of range", text));
  }
  // Digits are read again as an integer, since a double rounds those past 2^53.
  int64_t exact = 0;
  const bool all_digits = std::from_chars(text.begin(), text.end(), exact).ptr == text.end();
  return all_digits ? exact : static_cast<int64_t>(value);
}

void Flag::check_range(double value) const {
  if (value < least_ || value > most_) {
    throw InputError(fmt::format("must be {}, not {}", range(), value));
  }
}

bool Flag::parse_switch(std::string_view text) {
  if (text != "true" && text != "false") {
    throw InputError(fmt::format("'{}' is neither true nor false", text));
  }
  return text == "true";
}

std::string Flag::print_number(double value) { return fmt::to_string(value); }

}  // namespace bsp
