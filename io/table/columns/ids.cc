#include "io/table/columns/ids.h"

#include <strings.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "io/table/plan/flags.h"

namespace bsp::io {
namespace {

constexpr double kFirstHashed = 1e13;
constexpr uint64_t kHashes = uint64_t{1} << 45;
constexpr double kRoundedId = 0.5;

bool stands_for_itself(double number) {
  return std::abs(number) < kFirstHashed && number == std::trunc(number);
}

// 12e4 is rather hexadecimal. But NumPy writes 7.000000000000000000e+00, and a spreadsheet rounds
// from 12 digits on, to 1.23E+11.
double id_of(std::string_view text, std::optional<double> number) {
  const size_t exponent = text.find_first_of("eE");
  if (number && exponent != std::string_view::npos && text[exponent + 1] == '+') {
    const bool has_every_digit = std::abs(*number) < 1e11 || exponent > 14;
    return has_every_digit && stands_for_itself(*number) ? *number : kRoundedId;
  }
  if (number && exponent == std::string_view::npos && stands_for_itself(*number)) return *number;
  return kFirstHashed + static_cast<double>(XXH3_64bits(text.data(), text.size()) % kHashes);
}

}  // namespace

bool holds_ids(const proto::InputPlan& plan, const proto::InputPlan::Field& field) {
  if (plan.options().flags().empty() || field.categorical() ||
      field.role() != proto::Column::FEATURE)
    return false;
  // Letter case counts only where it tells two columns apart.
  const auto names_it = [&](const std::string& name) {
    const auto is_exact = [&](const auto& other) { return other.name() == name; };
    return strcasecmp(name.c_str(), field.name().c_str()) == 0 &&
           (is_exact(field) || std::ranges::none_of(plan.fields(), is_exact));
  };
  return std::ranges::any_of(ReaderFlags(plan.options()).list(kIdsFlag), names_it);
}

void read_ids(const CellRun& cells, const CellReader& reader, double* ids) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  std::string scratch;
  for (size_t row = 0; row < cells.count; ++row) {
    if (stands_for_itself(ids[row]) && std::ranges::all_of(cells[row], is_digit)) continue;
    const std::string_view text = reader.unquote(cells[row], scratch);
    const Cell cell = reader.read(text);
    const auto number = cell.kind == CellKind::kNumber ? std::optional(cell.value) : std::nullopt;
    ids[row] = cell.kind == CellKind::kMissing ? NAN : id_of(text, number);
  }
}

}  // namespace bsp::io
