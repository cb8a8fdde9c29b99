#include "tests/input/harness.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "io/base/error.h"

namespace bsp::io {
namespace {

namespace fs = std::filesystem;

std::string show_cell(const proto::Layout& layout, const Table& part, int column, size_t row) {
  if (layout.columns(column).type() == proto::Column::NUMBER) {
    const double value = part.numbers[column].at(row);
    return std::isnan(value) ? "<>" : fmt::format("{}", value);
  }
  if (layout.columns(column).too_many_values()) return "...";
  const int32_t code = part.codes[column].at(row);
  if (code == kUnseen) return "<?>";
  return code < 0 ? "<>" : layout.columns(column).categories(code);
}

Strings show_rows(const proto::Layout& layout, const Table& part, const Lines& text_lines = {}) {
  Strings rows;
  for (const Lines::Piece& piece : text_lines.pieces) {
    std::istringstream lines(piece.text);
    uint64_t number = piece.first_line;
    for (std::string line; std::getline(lines, line);) {
      rows.push_back(
          fmt::format("{}:{} {}", fs::path(piece.path).filename().string(), number++, line));
    }
  }
  for (size_t row = 0; row < part.rows && text_lines.pieces.empty(); ++row) {
    std::string& text = rows.emplace_back();
    for (int column = 0; column < layout.columns_size(); ++column) {
      text += (column == 0 ? "" : "|") + show_cell(layout, part, column, row);
    }
    for (const Texts& texts : part.carried) text += fmt::format("[{}]", texts[row]);
    if (!layout.sparse()) continue;
    for (size_t at = part.sparse.offsets.at(row); at < part.sparse.offsets.at(row + 1); ++at) {
      text += fmt::format(" {}:{}", part.sparse.indices.at(at), part.sparse.values.at(at));
    }
  }
  EXPECT_EQ(rows.size(), part.rows);
  return rows;
}

}  // namespace

Strings Loaded::names() const {
  Strings names;
  for (const proto::Column& column : layout.columns()) names.push_back(column.name());
  return names;
}

Strings Loaded::rows() const {
  Strings rows;
  for (size_t at = 0; at < parts.size(); ++at) {
    EXPECT_EQ(parts[at].first_row, rows.size());
    EXPECT_EQ(lines[at].first_row, rows.size());
    for (std::string& row : show_rows(layout, parts[at], lines[at])) rows.push_back(std::move(row));
  }
  EXPECT_EQ(layout.rows(), rows.size());
  return rows;
}

Strings Loaded::validation_rows() const {
  Strings rows;
  for (const Table& part : validation_parts) {
    EXPECT_EQ(part.first_row, rows.size());
    for (std::string& row : show_rows(layout, part)) rows.push_back(std::move(row));
  }
  EXPECT_EQ(layout.validation().rows(), rows.size());
  return rows;
}

std::string Loaded::notes() const {
  std::string text;
  for (const std::string& note : layout.notes()) text += note + "\n";
  return text;
}

proto::InputPlan plan_for(const std::string& path, const Request& request) {
  proto::InputOptions options;
  options.set_use(request.use);
  options.add_paths(path);
  if (!request.validation.empty()) options.add_validation_paths(request.validation);
  if (request.model) *options.mutable_model() = *request.model;
  for (const auto& [name, value] : request.flags) {
    auto& flag = *options.add_flags();
    flag.set_name(name);
    flag.set_value(value);
  }
  return plan_input({local_storage(), request.tables}, options, request.partitions);
}

Loaded load(const std::string& path, const Request& request) {
  Loaded loaded{plan_for(path, request)};
  const InputStorage storage(local_storage(), request.tables);
  std::vector<std::unique_ptr<PartitionReader>> readers(loaded.plan.partitions());
  for (uint32_t partition = 0; partition < readers.size(); ++partition) {
    readers[partition] = std::make_unique<PartitionReader>(storage, loaded.plan, partition);
  }
  MergedSurveys merged;
  for (; !merged.layout; ++loaded.rounds) {
    BSP_CHECK(loaded.rounds <= 2 * static_cast<int>(readers.size()) + 6);
    proto::SurveyHints hints;
    BSP_CHECK(hints.ParseFromString(merged.hints));
    Strings reports;
    for (const auto& reader : readers) reports.push_back(reader->survey(hints));
    merged = merge_surveys(loaded.plan, merged.hints, reports);
  }
  loaded.layout = *merged.layout;
  for (uint32_t partition = 0; partition < readers.size(); ++partition) {
    detail::PartitionInput input = readers[partition]->finalise(loaded.layout);
    const detail::PartitionInput again =
        PartitionReader(storage, loaded.plan, partition).finalise(loaded.layout);
    EXPECT_EQ(show_rows(loaded.layout, again.table, again.lines),
              show_rows(loaded.layout, input.table, input.lines));
    loaded.parts.push_back(std::move(input.table));
    loaded.lines.push_back(std::move(input.lines));
    if (!loaded.plan.has_validation()) continue;
    EXPECT_EQ(show_rows(loaded.layout, again.validation),
              show_rows(loaded.layout, input.validation));
    loaded.validation_parts.push_back(std::move(input.validation));
  }
  return loaded;
}

std::string refusal(const std::string& path, const Request& request) {
  try {
    load(path, request);
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::kBadInput);
    return error.what();
  }
  return "accepted";
}

std::string outcome(const std::string& path, const Request& request) {
  try {
    const Loaded loaded = load(path, request);
    std::string text = loaded.notes();
    for (const std::string& row : loaded.rows()) text += row + "\n";
    return text;
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), Status::kBadInput);
    return error.what();
  }
}

InputTest::InputTest() : folder_(testing::TempDir() + "bsp-input-XXXXXX") {
  BSP_CHECK(mkdtemp(folder_.data()) != nullptr);
}

InputTest::~InputTest() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string InputTest::write(const std::string& name, std::string_view bytes) const {
  const fs::path path = fs::path(folder_) / name;
  fs::create_directories(path.parent_path());
  fs::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

Strings InputTest::rows_of(std::string_view bytes, Request request) const {
  const std::string path = file(bytes);
  Strings rows = load(path, request).rows();
  for (const uint32_t partitions : {2, 7, 61}) {
    request.partitions = partitions;
    EXPECT_EQ(load(path, request).rows(), rows) << partitions << " partitions";
  }
  return rows;
}

std::string InputTest::refusal_of(std::string_view bytes, Request request) const {
  const std::string path = file(bytes);
  std::string message = refusal(path, request);
  for (const uint32_t partitions : {2, 7, 61}) {
    request.partitions = partitions;
    EXPECT_EQ(refusal(path, request), message) << partitions << " partitions";
  }
  return message;
}

std::string repeat(std::string_view text, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) all += text;
  return all;
}

}  // namespace bsp::io
