#include "io/table/csv/csv_planner.h"

#include <algorithm>
#include <set>
#include <utility>

#include "io/table/columns/ids.h"
#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/csv/column_orders.h"
#include "io/table/csv/dialect.h"
#include "io/table/csv/first_row.h"
#include "io/table/csv/header_files.h"
#include "io/table/plan/fields.h"
#include "io/table/plan/files.h"
#include "io/table/plan/folder_columns.h"
#include "io/table/text/splitter.h"
#include "io/table/text/text_window.h"

namespace bsp::io {
namespace {

class CsvPlanner {
 public:
  explicit CsvPlanner(PlanContext& context)
      : context_(context),
        storage_(context.storage),
        flags_(context.flags),
        plan_(context.plan),
        header_flag_(flags_.text("header").value_or("")),
        rows_(settle_dialect(context)),
        finder_(rows_, plan_.dialect()),
        header_files_(context, finder_),
        orders_(plan_, names_) {}

  void run() {
    const int head_file = context_.head_file();
    const size_t first_row = settle_names(context_.head(), plan_.files(head_file));
    name_fields(names_, context_);
    if (flags_.text("weight") && context_.format > 1) plan_.set_applies_weights(true);
    context_.for_each_first_line([&](int index, const FileHead& top) {
      proto::InputFile& file = *plan_.mutable_files(index);
      index == head_file ? place_rows(file, rows_, header_) : place_rows_of_other(file, top);
    });
    const auto body = std::span(rows_).subspan(first_row);
    if (header_ && !context_.model && context_.format > 1) leave_out_row_numbers(body);
    guess_types(body, context_.model, plan_);
    if (context_.format > 1 && !context_.model && quotes_its_gaps(body))
      plan_.mutable_dialect()->add_missing("NA");
    orders_.check_bare_files();
    if (std::ranges::any_of(body, [&](const SampleRow& row) { return is_hashed_row(row); })) {
      plan_.mutable_dialect()->set_rows_start_with_hash(true);
    }
    if (titles_ > kMaxListedLines) {
      plan_.add_notes(fmt::format("passed over {} above headers in all", counted(titles_, "line")));
    }
  }

 private:
  bool is_hashed_row(const SampleRow& row) const {
    return row.starts_with_hash() && !row.line.starts_with("# ") &&
           row.cells.size() == finder_.width() && !finder_.reads_as_names(row);
  }

  // pandas and R write them without a name, and pandas reads that back as "Unnamed: 0", readr as
  // "...1". In sorted rows they would give the label away. Those of chosen or shuffled rows are at
  // least distinct.
  void leave_out_row_numbers(std::span<const SampleRow> body) {
    const bool first_is_unnamed = has_row_names_ || rows_[*header_].cells[0].empty();
    for (size_t column = 0; column + 1 < names_.size(); ++column) {
      proto::InputPlan::Field& field = *plan_.mutable_fields(static_cast<int>(column));
      if (!(column == 0 && first_is_unnamed) && !field.name().starts_with("Unnamed: 0") &&
          field.name() != "...1")
        continue;
      if (field.ignored() || field.has_role() || field.categorical() || holds_ids(plan_, field))
        continue;
      std::vector<std::string_view> cells;
      for (const SampleRow& row : body) {
        if (row.cells.size() == finder_.width() && row.cells != rows_[*header_].cells &&
            !row.starts_with_hash())
          cells.emplace_back(row.cells[column]);
      }
      const auto is_whole = [](std::string_view cell) {
        return !cell.empty() && std::ranges::all_of(cell, is_digit);
      };
      if (!std::ranges::all_of(cells, is_whole) || std::ranges::all_of(cells, is_year)) continue;
      const bool counts = cells.size() > 1 && ((cells[0] == "0" && cells[1] == "1") ||
                                               (cells[0] == "1" && cells[1] == "2"));
      if (!counts && 2 * std::set(cells.begin(), cells.end()).size() <= cells.size()) continue;
      field.set_ignored(true);
      plan_.add_notes(
          fmt::format("left out column {}, which holds row numbers", excerpt(field.name())));
    }
  }

  // As when every cell has quotes. Among numbers, "NA" can only be a gap, so it is one in text too.
  bool quotes_its_gaps(std::span<const SampleRow> body) const {
    const proto::Dialect& dialect = plan_.dialect();
    if (std::ranges::count(dialect.not_missing(), "NA") +
            std::ranges::count(dialect.missing(), "NA") >
        0)
      return false;
    const CellReader reader(dialect);
    for (size_t column = 0; column < names_.size(); ++column) {
      if (plan_.fields(static_cast<int>(column)).guess() != proto::AS_NUMBER) continue;
      const auto is_quoted_gap = [&](const SampleRow& row) {
        return column < row.cells.size() && row.cells[column] == "NA" &&
               std::cmp_equal(std::ranges::count(row.line, '"'), 2 * row.cells.size());
      };
      const auto has_number = [&](const SampleRow& row) {
        return column < row.cells.size() && is_number(reader.kind(row.cells[column]));
      };
      if (std::ranges::any_of(body, is_quoted_gap) && std::ranges::any_of(body, has_number))
        return true;
    }
    return false;
  }

  Names names_in_header(SampleRow row) const {
    if (has_row_names_ && row.cells.size() + 1 == finder_.width())
      row.cells.emplace(row.cells.begin());
    return finder_.names_in(row);
  }

  // Returns where the names come from, for the summary.
  std::string find_header(const FileHead& head) {
    Names hints = flags_.list("ignore");
    if (const auto label = flags_.text("label")) hints.push_back(*label);
    for (int at = 0; context_.model && at < context_.model->columns_size(); ++at) {
      hints.push_back(context_.model->columns(at).name());
    }
    header_ = finder_.find(rows_, header_flag_ == "yes", hints, head.path());
    if (!header_) return "no header";
    const SampleRow& row = rows_[*header_];
    const uint32_t line = row.lines_before + 1;
    has_row_names_ = finder_.heads_row_names(rows_, *header_);
    names_ = names_in_header(row);
    if (row.line.starts_with('%') && !names_.empty() && names_[0] != "%" && header_flag_ != "yes" &&
        !flags_.text("comment") && std::ranges::find_first_of(names_, hints) == names_.end()) {
      refuse("{} line {}: {} may be a header or a comment; say --header yes or --comment %",
             head.path(), line, excerpt(row.line));
    }
    const auto body = std::span(rows_).subspan(*header_ + 1);
    const auto is_longer = [&](const SampleRow& below) {
      return below.cells.size() == names_.size() + 1 && !below.cells.back().empty();
    };
    if (body.size() > 1 && std::ranges::all_of(body, is_longer)) {
      refuse(
          "{} line {}: the header has {}, but the rows have {}; name all columns with --header "
          "FILE, and pass over this line with --skip-lines",
          head.path(), line, counted(names_.size(), "name"), counted(names_.size() + 1, "cell"));
    }
    if (has_row_names_) return "a header, and row names in column 1";
    return row.starts_with_hash() ? fmt::format("names from the comment on line {}", line)
                                  : "a header";
  }

  // Returns the place of the sample's first row of data.
  size_t settle_names(const FileHead& head, const proto::InputFile& file) {
    std::string origin = "no header";
    if (const auto& outside = header_files_.names_for(file)) {
      names_ = *outside;
      header_ = finder_.find_names(rows_, names_);
      origin = "names from a header file";
    } else if (header_flag_ != "no") {
      origin = find_header(head);
    }
    const size_t first_row = header_ ? *header_ + 1 : 0;
    const size_t width = finder_.width();
    const proto::InputPlan* training = context_.training;
    if (names_.empty() && training && training->named_fields() &&
        std::cmp_equal(width, cells_in_a_row(*training))) {
      while (names_.size() < width) names_.push_back(training->fields(names_.size()).name());
      origin = "no header, so the columns of the training input";
    }
    plan_.set_named_fields(!names_.empty());
    if (names_.empty()) {
      names_ = finder_.names_in({Names(std::max<size_t>(width, 1))});
    } else if (header_ && names_.size() == width + 1 && rows_[*header_].cells.back().empty()) {
      names_.pop_back();
      plan_.mutable_dialect()->set_trailing_delimiter(true);
    } else if (width > 1 && finder_.last_cells_are_empty(rows_, first_row)) {
      if (header_ && names_.size() == width && rows_[*header_].cells.back().empty())
        names_.pop_back();
      plan_.mutable_dialect()->set_trailing_delimiter(names_.size() + 1 == width);
    }
    plan_.add_notes(fmt::format("read as {}; {}", describe_dialect(plan_.dialect()), origin));
    return first_row;
  }

  // A later file may lack the header, as after `split`, but may not have another.
  std::optional<size_t> find_same_header(const proto::InputFile& file, const Sample& rows) {
    if (header_flag_ == "no") return std::nullopt;
    if (plan_.named_fields()) {
      if (const auto header = finder_.find_names(rows, names_)) return header;
    }
    const size_t first = finder_.skip_comments(rows);
    if (first == rows.size() || header_files_.names_for(file)) return std::nullopt;
    const SampleRow& row = rows[first];
    const bool shares_a_name =
        header_ && std::ranges::any_of(row.cells, [&](const std::string& cell) {
          return !parse_number(cell) && std::ranges::count(names_, cell) > 0;
        });
    if (finder_.reads_as_names(row) || shares_a_name || header_flag_ == "yes" ||
        (header_ && !finder_.has_numeric_columns())) {
      refuse("{} line {}: {} {}; all files must have the same columns", path_of(plan_, file),
             row.lines_before + 1, excerpt(row.line),
             header_ ? "is not the header of the first file, " + excerpt(rows_[*header_].line)
                     : "reads as a header, but the first file has none");
    }
    return std::nullopt;
  }

  void place_rows_of_other(proto::InputFile& file, const FileHead& top) {
    // The usual case, which must be quick for many wide files.
    if (header_ && rows_[*header_].lines == 1 &&
        !header_files_.names_for(plan_.files(context_.head_file()))) {
      const std::string_view names = rows_[*header_].line;
      if (top.text().starts_with(names) && is_line_end(top.text()[names.size()])) {
        file.set_data_start(file.data_start() + next_line(top.text(), 0));
        file.set_lines_before(file.lines_before() + 1);
        return;
      }
    }
    const Sample first = top.split(plan_.dialect(), 1);
    if (!first.empty() && !finder_.could_be_title(first[0])) {
      return place_rows(file, first, find_same_header(file, first));
    }
    const FileHead more(storage_, plan_, file, 0, kTopLines, flags_.skip_lines());
    const Sample rows = more.split(plan_.dialect(), kTopLines);
    place_rows(file, rows, find_same_header(file, rows));
  }

  void place_rows(proto::InputFile& file, const Sample& rows, std::optional<size_t> header) {
    if (!header) {
      if (const auto& outside = header_files_.names_for(file))
        return orders_.add_named_file(file, *outside);
      const size_t first = finder_.skip_comments(rows);
      if (first < rows.size() && plan_.named_fields()) orders_.add_bare_file(file, rows[first]);
      return;
    }
    const SampleRow& names = rows[*header];
    orders_.add_named_file(file, names_in_header(names));
    const uint32_t first_title = file.lines_before() + 1;
    if (names.lines_before >= first_title && titles_ < kMaxListedLines) {
      const std::string lines =
          names.lines_before == first_title
              ? fmt::format("line {}", first_title)
              : fmt::format("lines {} to {}", first_title, names.lines_before);
      plan_.add_notes(fmt::format("passed over {} {}, above the header{}", path_of(plan_, file),
                                  lines, *header > 0 ? ": " + excerpt(rows[0].line) : ""));
    }
    titles_ += names.lines_before + 1 - first_title;
    file.set_data_start(names.next_offset);
    file.set_lines_before(names.lines_before + names.lines);
  }

  PlanContext& context_;
  Storage& storage_;
  const ReaderFlags& flags_;
  proto::InputPlan& plan_;
  const std::string header_flag_;
  const Sample rows_;  // Of the head.
  const HeaderFinder finder_;
  std::optional<size_t> header_;
  Names names_;
  HeaderFiles header_files_;
  ColumnOrders orders_;
  bool has_row_names_ = false;
  uint64_t titles_ = 0;
};

}  // namespace

void plan_csv(PlanContext& context) {
  if (context.model && context.model->sparse()) {
    refuse("{} is a table, but the training input was LIBSVM", context.head().path());
  }
  CsvPlanner(context).run();
}

}  // namespace bsp::io
