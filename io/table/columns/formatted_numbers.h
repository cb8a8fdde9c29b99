// Numbers as spreadsheets show them: 1,711,682 or $4.99 or 10% or (250).
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace bsp::io {

// The percent sign, and then the currencies.
inline constexpr std::array<std::string_view, 16> kUnits = {
    "%", "$", "€", "£", "¥", "₹", "₩", "₽", "₺", "₪", "₫", "₱", "₦", "₴", "฿", "￥"};

inline constexpr int kEuro = 2;

struct FormattedNumber {
  double value = 0;
  int unit = -1;                // Into kUnits.
  bool may_be_decimal = false;  // Its one group mark could be the decimal mark instead.
  bool proves_mark = false;     // It has group marks that could not.
};

// `point` is the decimal mark, and the other of point and comma groups digits. So do spaces and
// apostrophes.
std::optional<FormattedNumber> parse_formatted_number(std::string_view text, char point);

}  // namespace bsp::io
