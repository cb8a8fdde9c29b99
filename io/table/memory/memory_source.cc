// Tables in memory. Each is a file of the plan in which every cell takes kCellBytes, so that
// partitions get equal numbers of rows. In messages, a row's "line" is its number from 1.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <set>
#include <variant>

#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/edges/edge_builder.h"
#include "io/table/source/table_builder.h"

namespace bsp::io {
namespace {

using Numbers = std::vector<double>;
using Strings = std::vector<std::string>;

constexpr uint64_t kCellBytes = 8;
constexpr size_t kBatchRows = 1024;
constexpr size_t kBatchTextBytes = 1 << 20;

size_t rows_in(const MemoryColumn& column) {
  return std::visit([](const auto& cells) { return cells.size(); }, column.cells);
}

const MemoryTable& table_named(InputStorage storage, const std::string& name) {
  if (!storage.tables || !storage.tables->contains(name))
    refuse("{} is no table in memory; one input cannot be both tables and files", name);
  return storage.tables->at(name);
}

// Appends a cell as a file would have it.
void append_text(const MemoryColumn& column, size_t row, std::string& text) {
  if (const auto* strings = std::get_if<Strings>(&column.cells)) {
    text += (*strings)[row];
    return;
  }
  const double number = std::get<Numbers>(column.cells)[row];
  if (std::isnan(number)) return;
  // Ids and categories need every digit, and no exponent.
  const bool is_whole = number == std::trunc(number) && std::abs(number) < 0x1p64;
  std::array<char, 32> digits;
  const auto result =
      is_whole ? std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed)
               : std::to_chars(digits.begin(), digits.end(), number);
  text.append(digits.begin(), result.ptr);
}

// The first row that starts at or after an offset.
uint64_t row_at(uint64_t offset, const MemoryTable& table) {
  const uint64_t row_bytes = kCellBytes * table.size();
  return (offset + row_bytes - 1) / row_bytes;
}

class MemoryParser final : public Parser, private RowBatch {
 public:
  explicit MemoryParser(const ParserSetup& setup)
      : storage_(setup.storage),
        plan_(setup.plan),
        progress_(setup.progress),
        reader_(plan_.dialect()),
        checker_(setup, reader_),
        builder_(setup, reader_) {
    builder_.reserve(setup.bytes_expected / (kCellBytes * plan_.fields_size()) + 1);
  }

  void read(const Segment& segment, std::optional<uint64_t>) override {
    table_ = &table_named(storage_, plan_.files(segment.file).name());
    progress_.file = segment.file;
    const uint64_t end = row_at(segment.begin + segment.bytes, *table_);
    for (uint64_t row = row_at(segment.begin, *table_); row < end;) {
      lines_.clear();
      batch_text_bytes_ = 0;
      while (row < end && lines_.size() < kBatchRows && batch_text_bytes_ < kBatchTextBytes)
        take_row(row++);
      if (!lines_.empty()) builder_.append(*this, {segment.file, 0, lines_});
    }
  }

  void finish() override { builder_.finish(progress_.report); }
  void pack() override { builder_.pack(); }
  size_t bytes_held() const override { return builder_.bytes_held(); }

  void move_out(const proto::Layout& layout, uint64_t, PartitionInput& input) override {
    builder_.move_out(progress_.report, layout, input.table);
  }

 private:
  std::span<const double> numbers_of(uint32_t field) override {
    const auto* all = std::get_if<Numbers>(&(*table_)[field].cells);
    if (!all) return {};
    numbers_.clear();
    for (const uint64_t line : lines_) numbers_.push_back((*all)[line - 1]);
    return numbers_;
  }

  CellRun text_of(uint32_t field) override {
    text_.assign(kTextPadding, ' ');
    starts_.assign(1, kTextPadding);
    for (const uint64_t line : lines_) {
      append_text((*table_)[field], line - 1, text_);
      starts_.push_back(text_.size());
    }
    text_.append(kTextPadding, ' ');
    return {text_, starts_.data(), 1, 0, lines_.size()};
  }

  // Valid until the next call.
  std::string_view cell(uint32_t field, size_t row) {
    text_.clear();
    append_text((*table_)[field], row, text_);
    return text_;
  }

  std::optional<RowError> find_error(size_t row) {
    for (const MemoryColumn& column : *table_) {
      const auto* strings = std::get_if<Strings>(&column.cells);
      if (!strings) continue;
      const std::string& text = (*strings)[row];
      batch_text_bytes_ += text.size();
      if (text.size() > kMaxRecordBytes || find_non_text(text) != text.npos) {
        return RowError{proto::ReportedLine::CELL,
                        fmt::format("column {}: {} is not UTF-8 text of at most {} MiB",
                                    excerpt(column.name), excerpt(text), kMaxRecordBytes >> 20)};
      }
    }
    for (const CellChecker::Check& check : checker_.checks()) {
      if (auto error = checker_.find_error(check, cell(check.field, row))) return error;
    }
    return std::nullopt;
  }

  void take_row(size_t row) {
    progress_.line = row + 1;
    if (const auto weight = checker_.weight_field();
        weight && checker_.is_zero(cell(*weight, row))) {
      progress_.zero_weight_row();
    } else if (const auto error = find_error(row)) {
      std::ignore = progress_.bad_row(error->cause, error->text);
    } else {
      lines_.push_back(progress_.line);
      progress_.count_row();
    }
  }

  const InputStorage storage_;
  const proto::InputPlan& plan_;
  ParseProgress& progress_;
  const CellReader reader_;
  CellChecker checker_;
  TableBuilder builder_;
  const MemoryTable* table_ = nullptr;
  // The batch: its good rows, and the buffers for one of its columns.
  std::vector<uint64_t> lines_;
  size_t batch_text_bytes_ = 0;
  Numbers numbers_;
  std::string text_;
  std::vector<uint32_t> starts_;
};

Names column_names(const MemoryTable& table) {
  Names names;
  std::set<std::string> taken;
  std::string scratch;
  for (const MemoryColumn& column : table) {
    const std::string& name = names.emplace_back(canonical(column.name, scratch));
    if (name.empty() || !taken.insert(name).second)
      refuse("the column name {} is empty or occurs twice", excerpt(name));
  }
  return names;
}

// Ids are names if a column of them is text, and the app takes names.
class MemoryEdgeParser final : public Parser {
 public:
  explicit MemoryEdgeParser(const ParserSetup& setup)
      : storage_(setup.storage), plan_(setup.plan), progress_(setup.progress) {}

  void read(const Segment& segment, std::optional<uint64_t>) override {
    proto::EdgeFileReport& file = *progress_.report.add_edge_files();
    file.set_path(plan_.files(segment.file).name());
    const MemoryTable& table = table_named(storage_, file.path());
    file.mutable_declared_names()->set_line(1);
    file.mutable_declared_names()->set_text(fmt::to_string(fmt::join(column_names(table), "\t")));
    edges::EdgeRow row(file.path(), options_);
    const auto is_text = [&](uint32_t column) {
      return options_.allows_text() && column < table.size() &&
             std::holds_alternative<Strings>(table[column].cells);
    };
    const bool has_names =
        options_.says_text() || is_text(row.columns().source) || is_text(row.columns().target);
    const uint64_t end = row_at(segment.begin + segment.bytes, table);
    for (uint64_t at = row_at(segment.begin, table); at < end; ++at) {
      Strings cells(table.size());
      for (size_t column = 0; column < table.size(); ++column)
        append_text(table[column], at, cells[column]);
      row.set_cells(at + 1, cells);
      has_names ? builder_.add_names(row, file) : builder_.add_numbers(row, file);
      progress_.count_row();
    }
    builder_.end_file(file);
  }

  void finish() override { builder_.finish(); }
  size_t bytes_held() const override { return builder_.bytes_held(); }
  void move_out(const proto::Layout&, uint64_t, PartitionInput& input) override {
    input.edges = builder_.move_out();
  }

 private:
  const InputStorage storage_;
  const proto::InputPlan& plan_;
  ParseProgress& progress_;
  const proto::EdgeOptions& options_ = plan_.options().edges();
  edges::EdgeBuilder builder_{options_};
};

void add_table(const std::string& name, const MemoryTable& table, const MemoryTable& first,
               proto::InputPlan& plan) {
  const auto is_alike = [](const MemoryColumn& one, const MemoryColumn& other) {
    return one.name == other.name && one.cells.index() == other.cells.index();
  };
  if (table.empty()) refuse("{} has no columns", name);
  if (!std::ranges::equal(table, first, is_alike))
    refuse("{} has other columns than the first table", name);
  const size_t rows = rows_in(table.front());
  for (const MemoryColumn& column : table) {
    if (rows_in(column) == rows) continue;
    refuse("{}: column {} has {}, but column {} has {}", name, excerpt(column.name),
           counted(rows_in(column), "row"), excerpt(table.front().name), rows);
  }
  proto::InputFile& file = *plan.add_files();
  file.set_name(name);
  file.set_size(rows * table.size() * kCellBytes);
  plan.set_bytes(plan.bytes() + file.size());
}

bool is_in_memory(PlanContext& context) {
  const MemoryTables* tables = context.storage.tables;
  return tables &&
         std::ranges::any_of(context.plan.options().paths(),
                             [&](const std::string& path) { return tables->contains(path); });
}

void plan_tables(PlanContext& context) {
  proto::InputPlan& plan = context.plan;
  const std::string& first_name = plan.options().paths(0);
  if (plan.options().use() == proto::InputOptions::LINES)
    refuse("{} is a table in memory, but this app reads the lines of files", first_name);
  if (context.model && context.model->sparse())
    refuse("{} is a table, but the training input was LIBSVM", first_name);
  const MemoryTable& first = table_named(context.storage, first_name);
  plan.add_folders("");
  for (const std::string& name : plan.options().paths())
    add_table(name, table_named(context.storage, name), first, plan);
  if (plan.options().has_edges()) return;

  start_dialect(context).set_quotes(proto::Dialect::NONE);
  plan.set_named_fields(true);
  name_fields(column_names(first), context);
  for (size_t at = 0; at < first.size(); ++at) {
    proto::InputPlan::Field& field = *plan.mutable_fields(static_cast<int>(at));
    const bool is_text = std::holds_alternative<Strings>(first[at].cells) || field.categorical();
    if (is_text && field.role() != proto::Column::WEIGHT && !holds_ids(plan, field))
      field.set_guess(proto::AS_TEXT);
  }
  plan.add_notes("read from memory");
}

std::unique_ptr<Parser> make_memory_parser(const ParserSetup& setup) {
  if (setup.plan.options().has_edges()) return std::make_unique<MemoryEdgeParser>(setup);
  return std::make_unique<MemoryParser>(setup);
}

}  // namespace

const TableSource kMemorySource{.name = "memory",
                                .recognises = is_in_memory,
                                .plan = plan_tables,
                                .make_parser = make_memory_parser,
                                .declares_types = true,
                                .has_exact_splits = true};

}  // namespace bsp::io
