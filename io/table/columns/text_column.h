// Gathers one column of categories, of one partition.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "bsp/detail/equal_categories.h"
#include "io/table/columns/column_cells.h"
#include "io/table/columns/dictionary.h"
#include "proto/input.pb.h"
#include "proto/survey.pb.h"

namespace bsp::io {

class TextColumn {
 public:
  // `known` has the categories for AS_KNOWN_TEXT, and is needed until finish(). `dictionary` may
  // already hold canonical texts; reusing that of the previous partition saves most of the work.
  TextColumn(proto::ColumnMode mode, uint32_t partitions, const proto::Column* known,
             const CellReader& reader, Dictionary dictionary);

  void reserve(size_t rows);
  void append(const CellRun& run, const RowOrigins& origins);
  // The report then holds the texts, and is needed again by move_out(). Returns the dictionary.
  Dictionary finish(proto::ColumnReport& report);
  size_t bytes_held() const;
  // False if it holds a category that the column lacks.
  bool move_out(const proto::ColumnReport& report, const proto::Column& column,
                std::vector<int32_t>& codes);

 private:
  uint32_t find_entry(std::string_view cell, const RowOrigins& origins, size_t row);
  uint32_t check_cell(std::string_view cell, uint32_t number, const RowOrigins& origins,
                      size_t row);
  uint32_t add_entry(uint32_t number, size_t bytes, CellKind kind, int32_t code);
  CellKind kind_of(std::string_view cell, std::string_view text);
  int32_t known_code(std::string_view text, CellKind kind);
  bool hides_text(std::string_view cell, std::string_view text) const;
  void note_mismatch(CellKind kind, std::string_view text, const RowOrigins& origins, size_t row);
  void count_only(const CellRun& cells, size_t from, const RowOrigins& origins);
  void store_entries(std::span<const uint32_t> entries);
  uint32_t entry_of(size_t row) const { return low_[row] | (high_.empty() ? 0 : high_[row] << 16); }
  void count_entries();

  const CellReader& reader_;
  const proto::Column* known_;
  // Each distinct text of the partition, missing ones too, has an entry.
  Dictionary dictionary_;
  std::vector<uint32_t> entries_;  // For each number of the dictionary and one more, or kAbsent.
  std::vector<uint32_t> numbers_;  // This list and the next two are indexed by entry.
  std::vector<CellKind> kinds_;
  std::vector<int32_t> codes_;  // As soon as they are known.
  // NA has a second entry for when it has quotes, since only then is it text.
  uint32_t na_number_ = Dictionary::kAbsent;
  uint32_t quoted_na_entry_ = Dictionary::kAbsent;
  bool checks_every_cell_;  // Set if likely_text() can give the text of a different cell.
  size_t categories_left_;
  size_t category_bytes_left_;
  bool truncated_;

  // Each row's entry. They and the texts together take less room than the codes will.
  std::vector<uint16_t> low_;
  std::vector<uint8_t> high_;  // Empty while it would be all zeros.

  std::optional<detail::EqualCategories> equal_categories_;  // Of `known_`, once they are needed.
  KindCounts counts_;
  proto::ReportedLine first_mismatch_;
  uint64_t unseen_ = 0;
  proto::ReportedLine first_unseen_;
  size_t reported_bytes_ = 0;
  std::string scratch_;
};

// Adds the report's categories for as long as there is room.
void merge_categories(const proto::ColumnReport& report, Dictionary& all,
                      const std::function<bool()>& is_full);

// The category's code, or kUnseen.
int32_t code_of(const proto::Column& column, std::string_view category);

}  // namespace bsp::io
