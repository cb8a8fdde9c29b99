// Delimited text, which is what any text is taken for that no other format recognises.
#include "io/table/csv/csv_source.h"

#include <algorithm>

#include "io/table/columns/cells.h"
#include "io/table/columns/messages.h"
#include "io/table/csv/footers.h"
#include "io/table/plan/plan_context.h"
#include "io/table/text/file_head.h"
#include "io/table/text/splitter.h"

namespace bsp::io {
namespace {

// Either format would be mistaken for a table with titles.
void refuse_arff_and_dimacs(const FileHead& head) {
  constexpr size_t kMaxComments = 200;
  proto::Dialect words;
  words.set_delimiter(std::string(kBlankRuns));
  words.set_comment("%");
  for (const SampleRow& row : head.split(words, kMaxComments)) {
    if (trim(row.line).starts_with("c ") || trim(row.line) == "c") continue;
    if (row.cells.size() >= 2 && folded(row.cells[0]) == "@relation") {
      refuse(
          "{} is ARFF; convert it with "
          "pandas.DataFrame(scipy.io.arff.loadarff(...)[0]).to_csv(..., index=False)",
          head.path());
    }
    const auto formats = {"sp", "edge", "col", "max", "min", "asn", "cnf", "tw"};
    if (row.cells.size() == 4 && row.cells[0] == "p" &&
        std::ranges::count(formats, row.cells[1]) > 0 && parse_number(row.cells[2]) &&
        parse_number(row.cells[3])) {
      refuse("{} is DIMACS; make a table of its edges with sed -n 's/^[ae] //p'", head.path());
    }
    return;
  }
}

class CsvSource final : public TableSource {
 public:
  std::string_view name() const override { return "csv"; }

  bool recognises(PlanContext& context) const override {
    const FileHead& head = input_head(context);
    refuse_arff_and_dimacs(head);
    const std::string_view text = head.text();
    const size_t key = text.find_first_not_of("[{ \t\r\n");
    const bool opens_object = text.substr(0, key).find('{') != std::string_view::npos;
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    const bool is_array =
        line.starts_with('[') && line.find_first_not_of("[]0123456789.,-+eE ") == line.npos;
    if (is_array || (opens_object && key != std::string_view::npos && text[key] == '"')) {
      refuse("{} is JSON; convert it with pandas.read_json(...).to_csv(...)", head.path());
    }
    return true;
  }

  void plan(PlanContext& context) const override { plan_csv(context); }

  std::unique_ptr<Parser> make_parser(const ParserSetup& setup) const override {
    return make_csv_parser(setup);
  }

  void merge_report(const proto::SurveyReport& next, proto::SurveyReport& total) const override {
    merge_file_reports(next, total);
  }

  void find_footers(const proto::InputPlan& plan, const proto::SurveyReport& total,
                    proto::SurveyHints& hints) const override {
    add_footers(plan, total, hints);
  }
};

}  // namespace

const TableSource& csv_source() {
  static const CsvSource kSource;
  return kSource;
}

}  // namespace bsp::io
