// The input, as an app sees it.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace bsp {

enum class Input {
  kTable,     // Delimited text or LIBSVM; --label is optional.
  kLabelled,  // The same with a label in every row, and with --weight.
  kScored,    // What the scorer of the app's Model takes, then its label and weight if it has any.
  kLines,     // Whole lines, which load() parses.
  kNone,
  kWeighted,  // As kTable, with --weight.
  kEdges,     // The columns of an edge list. Only for the vertex programs of bsp/graph.h.
};

// Ends the job at once with exit status 2. Say what is wrong, and what to do about it.
class [[gnu::visibility("default")]] InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// One column of the whole input.
struct Column {
  enum class Type { kNumber, kText };
  enum class Role { kFeature, kLabel, kWeight };
  enum class Time {
    kNone,
    kDate,       // Numbers: the seconds since 1970.
    kTimeOfDay,  // Numbers: the seconds since midnight.
    kPart,       // Text: the weekday, month or hour of such a column. The files do not have it.
  };

  std::string name;
  Type type = Type::kNumber;
  Role role = Role::kFeature;
  uint64_t count = 0;  // Cells that are not missing.
  uint64_t missing = 0;
  double min = 0;
  double max = 0;
  double mean = 0;                      // Both are weighted, but for the weight's own.
  double stddev = 0;                    // Divides by count, or by the total weight.
  std::vector<std::string> categories;  // Text: the distinct values, sorted.
  std::vector<double> values;           // A numeric label: the distinct values, sorted.
  bool too_many_values = false;         // Both lists are then empty, and tables have no codes.
  Time time = Time::kNone;
};

// What holds for the whole input, whatever the partition. --validation shapes
// only `validation_rows`.
struct Schema {
  uint64_t rows = 0;
  // In file order, without the ignored ones, and then the parts of times. LIBSVM: the label.
  std::vector<Column> columns;
  bool sparse = false;
  uint32_t sparse_features = 0;
  uint32_t index_base = 0;  // What the files call sparse feature 0.
  uint64_t validation_rows = 0;
  std::vector<std::string> carried;  // Input::kScored: the columns of --carry.
  // In a fold or a bag, the two numbers of rows are its own. `columns` is still of the whole input.
  bool is_sample = false;

  // A column's place. Throws an InputError that lists the real names.
  size_t find(std::string_view name) const;
  std::optional<size_t> find(Column::Role role) const;
};

// Row r holds entries offsets[r] to offsets[r + 1], with rising indices. Absent means 0.
struct SparseRows {
  std::vector<uint64_t> offsets;
  std::vector<uint32_t> indices;
  std::vector<double> values;
};

// The cells of a column, as they were written.
struct Texts {
  std::string bytes;
  std::vector<uint64_t> ends;

  std::string_view operator[](size_t row) const {
    const uint64_t start = row == 0 ? 0 : ends[row - 1];
    return std::string_view(bytes).substr(start, ends[row] - start);
  }
};

// The codes that are no category.
inline constexpr int32_t kMissing = -1;
inline constexpr int32_t kUnseen = -2;  // Neither the training rows nor the model had the text.

// The rows of one partition, which may be none.
struct Table {
  uint64_t rows = 0;
  uint64_t first_row = 0;  // In the whole input, from 0.
  // Both are indexed like Schema::columns, then by row. The one of the other type is empty.
  std::vector<std::vector<double>> numbers;  // NaN where missing.
  std::vector<std::vector<int32_t>> codes;   // Into Column::categories, or kMissing or kUnseen.
  SparseRows sparse;
  std::vector<Texts> carried;  // Like Schema::carried.
};

// Copies of some rows, in the order given. `first_row` stays.
Table select_rows(const Table& table, const std::vector<uint32_t>& rows);

Table empty_table(const Schema& schema);
// Both have one schema.
void append_rows(Table& table, const Table& more);

// The table as if it had been read with `to`: that schema's columns, found by name, its categories
// and its sparse features. Throws an InputError that names what `from` lacks.
Table conform(Table table, const Schema& from, const Schema& to);

// The whole lines of one partition.
struct Lines {
  struct Piece {
    std::string path;
    uint64_t first_line = 1;  // In that file.
    std::string text;
  };
  uint64_t first_row = 0;  // Lines in all the partitions before this one.
  std::vector<Piece> pieces;
};

}  // namespace bsp
