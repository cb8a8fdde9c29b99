// Text for result.json, for the summary and for errors.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <vector>

#include "bsp/output.h"

namespace bsp::apps {

// Ends the job with an InputError.
template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw InputError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

// A line of the summary with the first few names, or nothing if there are none.
inline std::string listing(std::string_view title, std::vector<std::string> names) {
  constexpr size_t kMostNames = 20;
  if (names.empty()) return "";
  if (names.size() > kMostNames) {
    names[kMostNames] = fmt::format("and {} more", names.size() - kMostNames);
    names.resize(kMostNames + 1);
  }
  return fmt::format("{}: {}\n", title, fmt::join(names, ", "));
}

// JSON text with a value for each item. Floats always show that they are, as XGBoost demands.
template <class Items, class Get = std::identity>
std::string json_array(const Items& items, Get get = {}) {
  std::string text = "[";
  for (const auto& item : items) {
    if (text.size() > 1) text += ',';
    const auto value = std::invoke(get, item);
    using Value = std::remove_const_t<decltype(value)>;
    if constexpr (std::is_integral_v<Value>) {
      text += fmt::format_int(static_cast<int64_t>(value)).c_str();
    } else {
      const size_t start = text.size();
      append_json(text, value);
      if (std::is_floating_point_v<Value> && text.find_first_of(".e", start) == std::string::npos) {
        text += ".0";
      }
    }
  }
  return text += ']';
}

}  // namespace bsp::apps
