// LIBSVM: how it is recognised, planned and summed up.
#include <algorithm>

#include "io/table/columns/cells.h"
#include "io/table/columns/messages.h"
#include "io/table/libsvm/libsvm_parser.h"
#include "io/table/plan/source.h"
#include "io/table/text/splitter.h"

namespace bsp::io {
namespace {

bool is_entry(std::string_view word) {
  const size_t colon = word.find(':');
  if (colon == std::string_view::npos || colon == 0 || colon != word.rfind(':')) return false;
  const std::string_view index = word.substr(0, colon);
  return index == "qid" || std::ranges::all_of(index, is_digit);
}

// 09:30 or 10:05 is a time of day: no program writes a LIBSVM entry so.
bool is_clock_time(std::string_view word) {
  return word.size() == 5 && word[2] == ':' && is_digit(word[4]) &&
         (word[0] == '0' || word[3] == '0');
}

// Several labels, a weighted one or none: to be refused as LIBSVM, not read as a table.
bool has_other_label(const SampleRow& row) {
  if (row.cells.size() < 3 || parse_number(row.cells[0])) return false;
  const std::string& label = row.cells[0];
  return (is_entry(label) || label.find_first_not_of("0123456789,") == std::string::npos) &&
         std::all_of(row.cells.begin() + 1, row.cells.end(), [](const std::string& word) {
           return is_entry(word) && !is_clock_time(word) &&
                  parse_number(word.substr(word.find(':') + 1));
         });
}

Sample first_rows(const FileHead& head) {
  constexpr size_t kRows = 256;
  proto::Dialect words;
  words.set_delimiter(std::string(kBlankRuns));
  words.set_comment("#");
  return head.split(words, kRows);
}

bool recognises(PlanContext& context) {
  const FileHead& head = context.head();
  if (context.flags.delimiter()) return false;
  const Sample rows = first_rows(head);
  // Against a sparse model, rows need neither labels nor entries.
  if (context.model && context.model->sparse()) {
    return std::ranges::any_of(rows, [](const SampleRow& row) {
      return !row.cells.empty() && (parse_number(row.cells[0]) || is_entry(row.cells[0]));
    });
  }
  size_t with_entries = 0;
  size_t unlike = 0;
  bool has_times = false;
  for (const SampleRow& row : rows) {
    if (has_other_label(row)) {
      ++with_entries;
    } else if (row.cells.empty() || !parse_number(row.cells[0])) {
      // Above rows that fit, a line of words is a header, and LIBSVM has none.
      if (&row == &rows.front() && std::ranges::none_of(row.cells, is_entry)) return false;
      ++unlike;
    } else if (row.cells.size() > 1 && !row.cells[1].starts_with('#')) {
      has_times |= is_clock_time(row.cells[1]);
      ++(is_entry(row.cells[1]) ? with_entries : unlike);
    }
  }
  const auto has_no_second_entry = [](const SampleRow& row) {
    return row.cells.size() < 3 || !is_entry(row.cells[2]);
  };
  if (has_times && std::ranges::all_of(rows, has_no_second_entry)) return false;
  return with_entries > 0 && with_entries >= unlike;
}

void plan(PlanContext& context) {
  const ReaderFlags& flags = context.flags;
  if (context.model && !context.model->sparse()) {
    refuse("{} is LIBSVM, but the training input was a table", context.head().path());
  }
  for (const std::string_view flag :
       {"ignore", "weight", "categorical", "missing", "delimiter", "decimal", "comment", "carry",
        "not-missing", "quotes", "dates", "totals", "allow-unseen"}) {
    if (flags.text(flag)) refuse("--{} is for delimited text, but the input is LIBSVM", flag);
  }
  const std::string label = flags.text("label").value_or("label");
  if ((label != "label" && label != "1") || flags.text("header").value_or("no") != "no") {
    refuse("LIBSVM input has no header, and its label comes first; leave out --label and --header");
  }
  proto::InputPlan::Field& field = *context.plan.add_fields();
  field.set_name("label");
  field.set_role(proto::Column::LABEL);
  if (const std::string base = flags.choice("index-base", {"0", "1"}); !base.empty()) {
    context.plan.set_index_base(base == "1" ? 1 : 0);
  }
  context.for_each_first_line([](int, const FileHead&) {});
}

void conclude(const proto::InputPlan& plan, const proto::SurveyReport& total,
              const proto::Layout* model, proto::Layout& layout) {
  const bool has_zero = total.has_min_index() && total.min_index() == 0;
  uint32_t base = has_zero ? 0 : 1;
  if (plan.has_index_base()) base = plan.index_base();
  if (model) base = model->index_base();
  const uint32_t width = total.has_min_index() ? total.max_index() - base + 1 : 0;
  layout.set_sparse(true);
  layout.set_index_base(base);
  layout.set_sparse_features(model ? model->sparse_features() : width);
  layout.add_notes(fmt::format("read as LIBSVM: {}, with indices from {}",
                               counted(layout.sparse_features(), "feature"), base));
  if (total.has_query_ids()) {
    layout.add_notes("left out qid: each row stands alone, and no model ranks within a query");
  }
  if (total.dropped_entries() > 0) {
    layout.add_notes(fmt::format("left out {} of features that the training input did not reach",
                                 counted(total.dropped_entries(), "value")));
  }
}

}  // namespace

Format libsvm_format() {
  return {"libsvm", Format::Kind::kText, recognises, plan, make_libsvm_parser, conclude};
}

}  // namespace bsp::io
