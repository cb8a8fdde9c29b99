// Finds a category that a program has written anew: 5411.0 for 5411, or true for True.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace bsp::detail {

class EqualCategories {
 public:
  template <typename Categories>
  explicit EqualCategories(const Categories& categories) {
    int32_t code = 0;
    for (const std::string_view category : categories) {
      if (const auto value = value_of(category)) {
        const auto [entry, is_new] = codes_.try_emplace(*value, code);
        if (!is_new) entry->second.reset();
      }
      ++code;
    }
  }

  // A boolean is 0 or 1. A number too large for a double to tell it from the next has no value.
  static std::optional<double> value_of(std::string_view text) {
    if (text == "true" || text == "True" || text == "TRUE") return 1;
    if (text == "false" || text == "False" || text == "FALSE") return 0;
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end() || !(std::abs(value) < 0x1p53)) return {};
    return value;
  }

  // The code of the category with this value, if there is exactly one.
  std::optional<int32_t> find(double value) const {
    const auto found = codes_.find(value);
    return found == codes_.end() ? std::nullopt : found->second;
  }

 private:
  std::map<double, std::optional<int32_t>> codes_;
};

}  // namespace bsp::detail
