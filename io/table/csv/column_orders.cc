#include "io/table/csv/column_orders.h"

#include "io/table/columns/messages.h"
#include "io/table/plan/files.h"

namespace bsp::io {

void ColumnOrders::add_named_file(proto::InputFile& file, Names names) {
  if (names.size() == names_.size() + 1 && plan_.dialect().trailing_delimiter()) names.pop_back();
  if (names == names_) return;
  const auto [order, is_new] = orders_.try_emplace(names, orders_.size());
  file.set_order(order->second);
  if (!is_new) return;
  std::map<std::string_view, uint32_t> places;
  for (const std::string& name : names) places.emplace(name, places.size());
  proto::InputPlan::Order& added = *plan_.add_orders();
  for (const std::string& name : names_) {
    if (!places.contains(name) || names.size() != names_.size()) {
      refuse("{} has other columns than the first file", path_of(plan_, file));
    }
    added.add_places(places[name]);
  }
}

void ColumnOrders::add_bare_file(const proto::InputFile& file, const SampleRow& first) {
  const CellReader reader(plan_.dialect());
  BareFile& bare = bare_files_.emplace_back();
  bare.file = &file;
  for (const std::string& cell : first.cells) {
    bare.words.push_back(reader.kind(cell) == CellKind::kWord);
  }
  bare.words.resize(names_.size());
}

void ColumnOrders::check_bare_files() const {
  for (const BareFile& bare : bare_files_) {
    for (const proto::InputPlan::Order& order : plan_.orders()) {
      bool fits_first = true;
      bool fits_other = true;
      for (int field = 0; field < order.places_size(); ++field) {
        if (plan_.fields(field).guess() != proto::AS_NUMBER) continue;
        fits_first &= !bare.words[field];
        fits_other &= !bare.words[order.places(field)];
      }
      if (fits_first && !fits_other) continue;
      refuse(
          "{} has no header, and the other files order their columns in different ways; give it "
          "a header line or a .pig_header, or name the columns of every file that has no header "
          "line with --header FILE",
          path_of(plan_, *bare.file));
    }
  }
}

}  // namespace bsp::io
