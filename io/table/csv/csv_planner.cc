// Finds the dialect and the columns in the first lines, and then where each file's rows start.
#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "io/storage/location.h"
#include "io/table/columns/column_cells.h"
#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/csv/dialect.h"
#include "io/table/csv/footers.h"
#include "io/table/csv/header.h"
#include "io/table/plan/fields.h"
#include "io/table/plan/files.h"
#include "io/table/plan/plan_context.h"
#include "io/table/source/table_source.h"
#include "io/table/text/splitter.h"
#include "io/table/text/text_window.h"

namespace bsp::io {
namespace {

// The files of one table may order its columns in different ways.
class ColumnOrders {
 public:
  // `names` are the first file's, and must be settled before any call.
  ColumnOrders(proto::InputPlan& plan, const Names& names) : plan_(plan), names_(names) {}

  void add_named_file(proto::InputFile& file, Names names) {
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

  // For a file that has rows, but no column names.
  void add_bare_file(const proto::InputFile& file, const SampleRow& first) {
    const CellReader reader(plan_.dialect());
    BareFile& bare = bare_files_.emplace_back();
    bare.file = &file;
    for (const std::string& cell : first.cells) {
      bare.words.push_back(reader.kind(cell) == CellKind::kWord);
    }
    bare.words.resize(names_.size());
  }

  // A file without names gets the order of the first file, but only if the words in its first row
  // rule out every other order. Call it after the types have been guessed.
  void check_bare_files() const {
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

 private:
  struct BareFile {
    const proto::InputFile* file = nullptr;
    std::vector<bool> words;  // Which cells of its first row are.
  };

  proto::InputPlan& plan_;
  const Names& names_;
  std::map<Names, uint32_t> orders_;
  std::vector<BareFile> bare_files_;
};

constexpr char kPigHeader[] = ".pig_header";

// Column names that are in a file of their own: that of --header, or a folder's .pig_header.
class HeaderFiles {
 public:
  HeaderFiles(const PlanContext& context, const HeaderFinder& finder)
      : storage_(context.storage.files),
        plan_(context.plan),
        finder_(finder),
        header_flag_(context.flags.text("header").value_or("")) {}

  // Returns nothing if no header file applies to this file.
  const std::optional<Names>& names_for(const proto::InputFile& file) {
    const bool is_named = !header_flag_.empty() && header_flag_ != "yes" && header_flag_ != "no";
    const auto [entry, is_new] = by_folder_.try_emplace(is_named ? 0 : file.folder());
    if (!is_new || (!is_named && !header_flag_.empty())) return entry->second;
    if (!is_named && pig_headers_.empty())
      pig_headers_ = find_in_folders(storage_, plan_, kPigHeader);
    const std::string path =
        is_named ? absolute_location(header_flag_) : plan_.folders(file.folder()) + kPigHeader;
    const auto info = is_named ? storage_.stat(path) : pig_headers_[file.folder()];
    if (info && !info->is_folder) {
      entry->second = read(path, *info);
    } else if (is_named) {
      refuse("--header {}: there is no such file; the other values are yes and no", header_flag_);
    }
    return entry->second;
  }

 private:
  Names read(const std::string& path, const FileInfo& info) const {
    proto::InputPlan own;
    own.add_folders("");
    if (plan_.has_encoding()) own.set_encoding(plan_.encoding());
    proto::InputFile& file = *own.add_files();
    file.set_name(path);
    file.set_size(info.size);
    file.set_version(info.version);
    const FileHead head(storage_, own, file, 1 << 20, kTopLines, 0);
    proto::Dialect dialect;
    dialect.set_delimiter(plan_.dialect().delimiter());
    SampleRow all;  // The names may also stand one on a line, or between other delimiters.
    for (int attempt = 0; attempt < 2 && all.cells.size() != finder_.width(); ++attempt) {
      if (attempt == 1) dialect.set_delimiter(sniff_delimiter(head, dialect));
      all.cells.clear();
      for (const SampleRow& row : head.split(dialect, kMaxColumns + 1)) {
        all.cells.insert(all.cells.end(), row.cells.begin(), row.cells.end());
      }
    }
    if (all.cells.empty()) refuse("{} holds no column names", path);
    return finder_.names_in(all);
  }

  Storage& storage_;
  const proto::InputPlan& plan_;
  const HeaderFinder& finder_;
  const std::string header_flag_;
  std::map<uint32_t, std::optional<Names>> by_folder_;
  std::vector<std::optional<FileInfo>> pig_headers_;
};

// The input has `scale` times as many cells.
void guess_type(std::span<const std::string_view> cells, double scale, const CellReader& reader,
                proto::InputPlan::Field& field) {
  KindCounts kinds;
  uint32_t format_bits = 0;
  size_t others = 0;
  size_t other_bytes = 0;
  std::unordered_set<std::string_view> distinct;
  for (const std::string_view text : cells) {
    const Cell cell = reader.read(text);
    kinds.add(cell.kind);
    format_bits |= cell.format_bits;
    if (is_number(cell.kind) || may_be_missing(cell.kind)) continue;
    ++others;
    other_bytes += text.size();
    distinct.insert(text);
  }
  const auto notation = notation_of(kinds, field.role() == proto::Column::FEATURE);
  if (notation && !field.categorical()) {
    if (*notation != proto::NUMBERS)
      field.set_guessed_notation(*notation == proto::DATES ? proven_date_order(format_bits)
                                                           : *notation);
    return;
  }
  const bool overflows =
      others * scale > 1.5 * kMaxCategories || other_bytes * scale > 1.5 * kMaxCategoryBytes;
  const bool hardly_repeats = distinct.size() * 1000 >= others * 998;
  field.set_guess(overflows && hardly_repeats ? proto::AS_SAMPLED_TEXT : proto::AS_TEXT);
}

// A wrong guess costs a second survey, and changes no result.
void guess_types(std::span<const SampleRow> rows, const proto::Layout* model,
                 proto::InputPlan& plan) {
  const CellReader reader(plan.dialect());
  const size_t width = cells_in_a_row(plan);
  const double sampled_bytes = rows.empty() ? 1 : rows.back().next_offset - rows.front().offset;
  const double scale = data_bytes(plan) / sampled_bytes;
  std::vector<std::string_view> cells;
  for (int column = 0; column < plan.fields_size(); ++column) {
    proto::InputPlan::Field& field = *plan.mutable_fields(column);
    if (model && !field.ignored()) {
      field.set_guess(mode_for(model->columns(field.model_column())));
      continue;
    }
    if (field.role() == proto::Column::WEIGHT || holds_ids(plan, field)) continue;
    cells.assign(field.folder_cells().begin(), field.folder_cells().end());
    const bool is_in_rows = cells.empty();
    for (const SampleRow& row : is_in_rows ? rows : rows.first(0)) {
      if (row.cells.size() != width + plan.dialect().trailing_delimiter()) continue;
      if (!row.line.starts_with("# ") && row.cells[column] != field.name())
        cells.emplace_back(row.cells[column]);
    }
    guess_type(cells, is_in_rows ? scale : 1, reader, field);
  }
}

class CsvPlanner {
 public:
  explicit CsvPlanner(PlanContext& context)
      : context_(context),
        storage_(context.storage.files),
        flags_(context.flags),
        plan_(context.plan),
        header_flag_(flags_.text("header").value_or("")),
        rows_(settle_dialect(context)),
        finder_(rows_, plan_.dialect()),
        header_files_(context, finder_),
        orders_(plan_, names_) {}

  void run() {
    const FileHead& head = input_head(context_);
    const size_t first_row = settle_names(head, head.file());
    name_fields(names_, context_);

    for_each_first_line(context_, [&](proto::InputFile& file, const FileHead& top) {
      &file == &head.file() ? place_rows(file, rows_, header_) : place_rows_of_other(file, top);
    });
    const auto body = std::span(rows_).subspan(first_row);
    if (header_ && !context_.model && context_.plan_version > 1) leave_out_row_numbers(body);
    guess_types(body, context_.model, plan_);
    if (context_.plan_version > 1 && !context_.model && quotes_missing_values(body))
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

  // pandas and R write row numbers in a column without a name, which pandas reads back as "Unnamed:
  // 0" and readr as "...1". If the rows are sorted by label, such a column would leak it. After
  // filtering or shuffling, row numbers no longer count up, but they are still distinct.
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

  // Whether the file writes missing values as "NA" in quotes. That shows in a column of numbers,
  // and then holds for columns of text too.
  bool quotes_missing_values(std::span<const SampleRow> body) const {
    const proto::Dialect& dialect = plan_.dialect();
    if (std::ranges::count(dialect.not_missing(), "NA") +
            std::ranges::count(dialect.missing(), "NA") >
        0)
      return false;
    const CellReader reader(dialect);
    for (size_t column = 0; column < names_.size(); ++column) {
      if (plan_.fields(static_cast<int>(column)).guess() != proto::AS_NUMBER) continue;
      const auto is_quoted_na = [&](const SampleRow& row) {
        return column < row.cells.size() && row.cells[column] == "NA" &&
               std::cmp_equal(std::ranges::count(row.line, '"'), 2 * row.cells.size());
      };
      const auto has_number = [&](const SampleRow& row) {
        return column < row.cells.size() && is_number(reader.kind(row.cells[column]));
      };
      if (std::ranges::any_of(body, is_quoted_na) && std::ranges::any_of(body, has_number))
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

  // Returns the index of the sample's first row of data.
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
        !header_files_.names_for(input_head(context_).file())) {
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

// Any text that no other format recognises is taken for it, unless it is known to be no table.
bool is_delimited_text(PlanContext& context) {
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

void plan_csv(PlanContext& context) {
  if (context.model && context.model->sparse()) {
    refuse("{} is a table, but the training input was LIBSVM", input_head(context).path());
  }
  CsvPlanner(context).run();
}

}  // namespace

std::unique_ptr<Parser> make_csv_parser(const ParserSetup& setup);  // In csv_parser.cc.

const TableSource kCsvSource{.name = "csv",
                             .recognises = is_delimited_text,
                             .plan = plan_csv,
                             .make_parser = make_csv_parser,
                             .merge_report = merge_file_reports,
                             .find_footers = add_footers};

}  // namespace bsp::io
