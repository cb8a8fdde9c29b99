#include "io/table/plan/model.h"

#include <limits>

#include "io/table/plan/folder_columns.h"
#include "io/table/plan/parser.h"

namespace bsp::io {

const proto::Layout* model_of(const proto::InputPlan& plan) {
  return plan.options().has_model() ? &plan.options().model() : nullptr;
}

proto::Layout guessed_layout(const proto::InputPlan& plan) {
  proto::Layout layout;
  layout.set_sparse(!plan.has_dialect());
  if (!plan.named_fields()) layout.set_unnamed_columns(cells_in_a_row(plan));
  for (const auto* field : kept_fields(plan)) {
    proto::Column& column = *layout.add_columns();
    column.set_name(field->name());
    column.set_role(field->role());
    if (field->guess() != proto::AS_NUMBER) column.set_type(proto::Column::TEXT);
  }
  return layout;
}

proto::ColumnMode mode_for(const proto::Column& column) {
  if (column.type() == proto::Column::NUMBER) return proto::AS_NUMBER;
  return column.too_many_values() ? proto::AS_COUNTED_TEXT : proto::AS_KNOWN_TEXT;
}

void arrange_like_model(const proto::InputPlan& plan, const proto::Layout& model,
                        proto::Layout& layout) {
  google::protobuf::RepeatedPtrField<proto::Column> found;
  found.Swap(layout.mutable_columns());
  for (int at = 0; at < model.columns_size(); ++at)
    layout.add_columns()->set_missing(layout.rows());
  int next = 0;
  for (const auto* field : kept_fields(plan)) {
    *layout.mutable_columns(field->model_column()) = std::move(found[next++]);
  }
  for (int at = 0; at < model.columns_size(); ++at) {
    proto::Column& column = *layout.mutable_columns(at);
    column.set_name(model.columns(at).name());
    column.set_type(model.columns(at).type());
    column.set_role(model.columns(at).role());
    *column.mutable_categories() = model.columns(at).categories();
    if (!model.columns(at).has_part()) continue;
    column.set_part(model.columns(at).part());
    column.set_time_column(model.columns(at).time_column());
    column.set_count(layout.columns(column.time_column()).count());
    column.set_missing(layout.rows() - column.count());
  }
}

void fill_absent_columns(const proto::Layout& layout, Rows& rows) {
  for (int at = 0; at < layout.columns_size(); ++at) {
    const proto::Column& column = layout.columns(at);
    if (column.type() == proto::Column::NUMBER) {
      rows.numbers[at].resize(rows.count, std::numeric_limits<double>::quiet_NaN());
    } else if (!column.too_many_values()) {
      rows.codes[at].resize(rows.count, -1);
    }
  }
}

}  // namespace bsp::io
