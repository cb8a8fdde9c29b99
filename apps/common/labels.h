// What the label and weight columns mean to a classifier.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bsp/flags.h"
#include "bsp/output.h"
#include "bsp/table.h"

namespace bsp::apps {

struct LabelOptions {
  std::optional<std::string> task;
  std::optional<std::string> positive;

  void declare(Flags& flags);
};

// Numbers the classes from 0. Of two, class 1 is the positive one.
class Classes {
 public:
  // Throws an InputError unless the label holds classes. The schema must outlive it.
  Classes(const Schema& schema, const LabelOptions& options);

  size_t count() const { return positive_ ? 2 : distinct(); }
  std::vector<int32_t> of_rows(const Table& table) const;
  // Numbers or strings, as the label is.
  Json names() const;

 private:
  bool is_text() const { return label_.type == Column::Type::kText; }
  size_t distinct() const { return is_text() ? label_.categories.size() : label_.values.size(); }
  std::string spell(size_t value) const;
  std::string list_values() const;
  bool looks_continuous() const;
  size_t find(const std::string& text) const;

  size_t column_;
  const Column& label_;
  std::optional<size_t> positive_;  // Among the distinct values. None for more than two classes.
};

// Of all rows; each weighs 1 without --weight. Throws an InputError if the weights are unusable.
double total_weight(const Schema& schema);

}  // namespace bsp::apps
