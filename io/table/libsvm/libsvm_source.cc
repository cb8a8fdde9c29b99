// LIBSVM: LABEL [qid:N] INDEX:VALUE ... [# comment]
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "io/table/columns/cells.h"
#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/columns/number_column.h"
#include "io/table/columns/scan.h"
#include "io/table/plan/plan_context.h"
#include "io/table/text/file_head.h"
#include "io/table/text/splitter.h"
#include "io/table/text/text_parser.h"
#include "io/table/text/text_window.h"

namespace bsp::io {
namespace {

constexpr size_t kBatchWords = 2 << 10;
constexpr size_t kMaxWords = 64 << 10;  // A line with more takes the slow way.

// For each length of a word, the least number that it can be only if it is all digits.
constexpr std::array<double, 12> kLeastIndices = {
    0, 0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, std::numeric_limits<double>::infinity()};

std::string_view take_word(std::string_view& line) {
  line = trim(line);
  const std::string_view word(line.begin(), std::ranges::find_if(line, is_blank));
  line.remove_prefix(word.size());
  return word;
}

std::optional<uint64_t> parse_index(std::string_view text) {
  uint64_t index = 0;
  const auto result = std::from_chars(text.begin(), text.end(), index);
  if (result.ec == std::errc::invalid_argument || result.ptr != text.end()) return std::nullopt;
  return result.ec == std::errc() ? index : std::numeric_limits<uint64_t>::max();
}

class LibsvmParser final : public TextParser {
 public:
  explicit LibsvmParser(const ParserSetup& setup)
      : TextParser(setup),
        least_index_(setup.model ? setup.model->index_base() : plan_.index_base()),
        index_end_(setup.model ? least_index_ + setup.model->sparse_features()
                               : kMaxFeatureIndex + 1) {}

  size_t parse(const TextBlock& block) override {
    split_lines(block);
    const CellRun words{block.text, starts_.data(), 1, 1,
                        lines_.back().first + lines_.back().words};
    numbers_.resize(std::max(numbers_.size(), words.count));
    parse_short_decimals(words, '.', numbers_.data());
    make_room(block, words.count / 2);
    uint32_t at = 0;
    for (const Line& line : lines_) {
      const bool false_start =
          !take_usual_line(words, line) && take_line(block.text.substr(at, line.next - at));
      ++progress_.line;
      at = line.next;
      if (false_start) break;
    }
    return at;
  }

  void finish() override {
    starts_ = std::vector<uint32_t>();
    numbers_ = std::vector<double>();
    lines_ = std::vector<Line>();
    proto::ColumnReport& label = *progress_.report.add_columns();
    summarise_numbers(labels_, {}, label);
    label.add_kinds(static_cast<uint64_t>(label.weight()));  // The first is CellKind::kNumber.
    list_values(labels_, label);
    if (indices_.empty()) return;
    progress_.report.set_min_index(min_index_);
    progress_.report.set_max_index(max_index_);
  }

  size_t bytes_held() const override {
    return labels_.size() * (sizeof(double) + sizeof(uint64_t)) +
           indices_.size() * (sizeof(double) + sizeof(uint32_t));
  }

  void move_out(const proto::Layout& layout, uint64_t, PartitionInput& input) override {
    const uint32_t base = layout.index_base();
    if (!indices_.empty() && (min_index_ < base || max_index_ - base >= layout.sparse_features())) {
      refuse("the input has changed since the job started");
    }
    if (base != 0) {
      for (uint32_t& index : indices_) index -= base;
    }
    input.table.numbers[0] = std::move(labels_);
    input.table.sparse = {std::move(offsets_), std::move(indices_), std::move(values_)};
  }

 private:
  struct Line {
    uint32_t first;  // Of its words.
    uint32_t words;  // None if it has too many.
    uint32_t next;
  };

  // Cuts some lines at each space and colon. An unused word separates one line from the next.
  void split_lines(const TextBlock& block) {
    const std::string_view text = block.text;
    lines_.clear();
    uint32_t* out = starts_.data();
    const uint32_t* limit = out + kMaxWords;
    for (uint32_t at = 0; at < block.owned && out < &starts_[kBatchWords];
         at = lines_.back().next) {
      uint32_t* first = out;
      *out++ = at;
      const uint32_t end = scan_cells(text, at, ' ', ':', '#', out, limit);
      if (out > limit) {
        out = first + 1;
      } else if (end == at || text[end - 1] != ' ') {
        *out++ = end + 1;
      }
      const uint32_t next = text[end] == '#' ? next_line(text, end)
                                             : skip_line_end(&text[end], text.end()) - text.data();
      lines_.push_back({static_cast<uint32_t>(first - starts_.data()),
                        static_cast<uint32_t>(out - first - 1), next});
    }
  }

  // Sizes the arrays once, as a rule, instead of letting them double.
  void make_room(const TextBlock& block, size_t entries) {
    const size_t bytes = lines_.back().next;
    if (labels_.size() + lines_.size() > labels_.capacity()) {
      labels_.reserve(block.project(labels_.size() + lines_.size(), bytes));
      offsets_.reserve(labels_.capacity() + 1);
    }
    if (indices_.size() + entries > indices_.capacity()) {
      indices_.reserve(
          block.project(indices_.size() + entries - std::min(entries, lines_.size() - 1), bytes) +
          entries);
      values_.reserve(indices_.capacity());
    }
    index_pages_.prepare(indices_, entries);
    value_pages_.prepare(values_, entries);
  }

  // Parses the word again if it was no short decimal.
  bool is_number(const CellRun& words, size_t at) {
    if (!std::isnan(numbers_[at])) return true;
    numbers_[at] = parse_number(words[at]).value_or(numbers_[at]);
    return !std::isnan(numbers_[at]);
  }

  // The fast path, for a good line with single spaces and rising indices.
  bool take_usual_line(const CellRun& words, const Line& line) {
    if (line.words % 2 == 0 || !is_number(words, line.first)) return false;
    size_t at = line.first + 1;
    const size_t end = line.first + line.words;
    if (at < end && words[at] == "qid") {
      if (words[at].data()[-1] != ' ' || *words[at].end() != ':' || !is_number(words, at + 1))
        return false;
      at += 2;
      progress_.report.set_has_query_ids(true);
    }
    double previous = least_index_ - 1.0;
    for (; at < end; at += 2) {
      const std::string_view word = words[at];
      const double index = numbers_[at];
      const bool is_index =
          index >= kLeastIndices[std::min(word.size(), kLeastIndices.size() - 1)] &&
          index > previous && index <= kMaxFeatureIndex;
      if (!is_index || word.data()[-1] != ' ' || *word.end() != ':' || !is_number(words, at + 1)) {
        drop_entries();
        return false;
      }
      indices_.push_back(static_cast<uint32_t>(index));
      values_.push_back(numbers_[at + 1]);
      previous = index;
    }
    end_row(numbers_[line.first]);
    return true;
  }

  void drop_entries() {
    indices_.resize(offsets_.back());
    values_.resize(offsets_.back());
  }

  // Returns true after a false start.
  bool take_line(std::string_view line) {
    while (!line.empty() && is_line_end(line.back())) line.remove_suffix(1);
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    const size_t comment = line.find('#');
    line = trim(line.substr(0, comment));
    if (line.empty()) {
      comment == std::string_view::npos ? progress_.empty_row() : progress_.comment();
      return false;
    }
    const std::string_view whole = line;
    const std::string_view first = take_word(line);
    std::optional<double> label = parse_number(first);
    if (plan_.options().use() == proto::InputOptions::SCORED && first.find(':') != first.npos) {
      label = std::numeric_limits<double>::quiet_NaN();
      line = whole;
    }
    std::string error =
        label ? read_entries(line)
              : fmt::format("column 1: the label {} is not a finite number", excerpt(first));
    if (error.empty()) error = sort_entries();
    if (!error.empty()) {
      drop_entries();
      return progress_.bad_row(proto::ReportedLine::CELL, error);
    }
    end_row(*label);
    return false;
  }

  // These two return what is wrong, or nothing.
  std::string read_entries(std::string_view line) {
    for (size_t column = 2; !line.empty(); ++column) {
      const std::string_view word = take_word(line);
      const size_t colon = word.find(':');
      const std::string_view name = word.substr(0, colon);
      const auto index = parse_index(name);
      const auto value = parse_number(colon == word.npos ? "" : word.substr(colon + 1));
      if (name == "qid" && value && column == 2) {
        progress_.report.set_has_query_ids(true);
        continue;
      }
      if (!index || !value) {
        return fmt::format("column {}: {} is not INDEX:VALUE with a finite value", column,
                           excerpt(word));
      }
      if (*index < least_index_ || *index > kMaxFeatureIndex) {
        return fmt::format("column {}: the index of {} is not from {} to {}", column, excerpt(word),
                           least_index_, kMaxFeatureIndex);
      }
      indices_.push_back(*index);
      values_.push_back(*value);
    }
    return {};
  }

  std::string sort_entries() {
    const size_t first = offsets_.back();
    const auto row = std::span(indices_).subspan(first);
    if (std::ranges::adjacent_find(row, std::greater_equal()) == row.end()) return {};
    unsorted_.clear();
    for (size_t at = 0; at < row.size(); ++at) unsorted_.emplace_back(row[at], values_[first + at]);
    std::ranges::sort(unsorted_);
    for (size_t at = 0; at < row.size(); ++at)
      std::tie(row[at], values_[first + at]) = unsorted_[at];
    const auto twice = std::ranges::adjacent_find(row);
    return twice == row.end() ? "" : fmt::format("index {}: it occurs twice in the row", *twice);
  }

  void end_row(double label) {
    while (indices_.size() > offsets_.back() && indices_.back() >= index_end_) {
      indices_.pop_back();
      values_.pop_back();
      progress_.report.set_dropped_entries(progress_.report.dropped_entries() + 1);
    }
    if (indices_.size() > offsets_.back()) {
      min_index_ = std::min(min_index_, indices_[offsets_.back()]);
      max_index_ = std::max(max_index_, indices_.back());
    }
    labels_.push_back(label);
    offsets_.push_back(indices_.size());
    progress_.count_row();
  }

  const uint32_t least_index_;
  const uint32_t index_end_;  // A model has no use for the entries from here on.
  std::vector<double> labels_;
  std::vector<uint64_t> offsets_ = {0};
  std::vector<uint32_t> indices_;  // As written, until the base is agreed.
  std::vector<double> values_;
  Prefaulter index_pages_;
  Prefaulter value_pages_;
  uint32_t min_index_ = kMaxFeatureIndex;
  uint32_t max_index_ = 0;
  std::vector<std::pair<uint32_t, double>> unsorted_;

  // The batch.
  std::vector<Line> lines_;
  std::vector<uint32_t> starts_ = std::vector<uint32_t>(Splitter::room(kMaxWords));
  std::vector<double> numbers_;  // For each word.
};

bool is_entry(std::string_view word) {
  const size_t colon = word.find(':');
  if (colon == std::string_view::npos || colon == 0 || colon != word.rfind(':')) return false;
  const std::string_view index = word.substr(0, colon);
  return index == "qid" || std::ranges::all_of(index, is_digit);
}

// 09:30 or 10:05 is a time of day: LIBSVM entries have no leading zeros.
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

bool is_libsvm(PlanContext& context) {
  const FileHead& head = input_head(context);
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

void plan_libsvm(PlanContext& context) {
  const ReaderFlags& flags = context.flags;
  if (context.model && !context.model->sparse()) {
    refuse("{} is LIBSVM, but the training input was a table", input_head(context).path());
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
  measure_files(context);
}

void merge_indices(const proto::SurveyReport& next, proto::SurveyReport& total) {
  total.set_has_query_ids(total.has_query_ids() || next.has_query_ids());
  total.set_dropped_entries(total.dropped_entries() + next.dropped_entries());
  if (!next.has_min_index()) return;
  total.set_min_index(
      std::min(next.min_index(), total.has_min_index() ? total.min_index() : kMaxFeatureIndex));
  total.set_max_index(std::max(next.max_index(), total.max_index()));
}

void set_sparse_layout(const proto::InputPlan& plan, const proto::SurveyReport& total,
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

const TableSource kLibsvmSource{.name = "libsvm",
                                .recognises = is_libsvm,
                                .plan = plan_libsvm,
                                .make_parser = new_parser<LibsvmParser>,
                                .is_sparse = true,
                                .merge_report = merge_indices,
                                .complete_layout = set_sparse_layout};

}  // namespace bsp::io
