// Turns the rows of an edge list into columns, whatever source they come from.
#pragma once

#include <unordered_map>

#include "io/table/edges/edge_row.h"

namespace bsp::io::edges {

// Each call notes in `file` what agree_on_format() needs to know.
class EdgeBuilder {
 public:
  explicit EdgeBuilder(const Options& options) : options_(options) {}

  void add_numbers(const EdgeRow& row, FileReport& file);
  void add_names(const EdgeRow& row, FileReport& file);
  // For further rows of numbers that are like the last, which a source may append by itself.
  detail::graph::Edges& numbered() { return table_.edges; }
  void end_file(FileReport& file);

  void finish();
  size_t bytes_held() const;
  detail::graph::EdgeTable move_out() { return std::move(table_); }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  uint64_t place_of(const EdgeRow& row, uint32_t column);

  const Options& options_;
  detail::graph::EdgeTable table_;
  size_t first_edge_ = 0;  // These two are of the current file.
  size_t first_weight_ = 0;
  // A partition may have more names than a Dictionary can hold.
  std::unordered_map<std::string, uint64_t, Hash, std::equal_to<>> places_;
  std::string scratch_;
};

// Makes the lines of a partition that started in mid-file count from the file's start.
void add_lines_before(FileReport& file, uint64_t lines);

// Checks the files as a whole, and returns the stored EdgeFormat.
std::string agree_on_format(const proto::SurveyReport& total, const Options& options);

}  // namespace bsp::io::edges
