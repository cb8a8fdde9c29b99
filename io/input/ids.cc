#include "io/input/ids.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>

#include "io/input/flags.h"

namespace bsp::io {
namespace {

constexpr double kFirstHashed = 1e13;
constexpr uint64_t kHashes = uint64_t{1} << 45;

bool stands_for_itself(double number) {
  return std::abs(number) < kFirstHashed && number == std::trunc(number);
}

}  // namespace

bool holds_ids(const proto::InputPlan& plan, const proto::InputPlan::Field& field) {
  if (plan.options().flags().empty() || field.categorical() ||
      field.role() != proto::Column::FEATURE)
    return false;
  return std::ranges::count(ReaderFlags(plan.options()).list(kIdsFlag), field.name()) > 0;
}

void read_ids(const CellRun& cells, const CellReader& reader, double* ids) {
  std::string scratch;
  for (size_t row = 0; row < cells.count; ++row) {
    if (stands_for_itself(ids[row])) continue;
    const std::string_view text = unquote(cells[row], scratch);
    const CellKind kind = reader.read(text, ids[row]);
    if (kind == CellKind::kMissing) {
      ids[row] = NAN;
    } else if (kind != CellKind::kNumber || !stands_for_itself(ids[row])) {
      ids[row] =
          kFirstHashed + static_cast<double>(XXH3_64bits(text.data(), text.size()) % kHashes);
    }
  }
}

}  // namespace bsp::io
