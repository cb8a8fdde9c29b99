// Gathers one column of categories, of one partition.
#pragma once

#include <string>
#include <vector>

#include "io/table/columns/column_cells.h"
#include "io/table/columns/dictionary.h"
#include "io/table/columns/equal_categories.h"

namespace bsp::io {

class TextColumn {
 public:
  // `known` has the categories for AS_KNOWN_TEXT, and is needed until finish(). `dictionary` may
  // have any canonical texts already: those of the partition before save most of the work.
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
  uint32_t enter(std::string_view cell, const RowOrigins& origins, size_t row);
  uint32_t check_cell(std::string_view cell, uint32_t number, const RowOrigins& origins,
                      size_t row);
  uint32_t admit(uint32_t number, size_t bytes, CellKind kind, int32_t code);
  CellKind kind_of(std::string_view cell, std::string_view text);
  int32_t known_code(std::string_view text, CellKind kind);
  bool hides_text(std::string_view cell, std::string_view text) const;
  void notice(CellKind kind, std::string_view text, const RowOrigins& origins, size_t row);
  void only_count(const CellRun& cells, size_t from, const RowOrigins& origins);
  void keep(std::span<const uint32_t> entries);
  uint32_t entry_of(size_t row) const { return low_[row] | (high_.empty() ? 0 : high_[row] << 16); }
  void count_entries();

  const CellReader& reader_;
  const proto::Column* known_;
  // Each distinct text of the partition, missing ones too, has an entry.
  Dictionary dictionary_;
  std::vector<uint32_t> entries_;  // For each number of the dictionary and one more, or kAbsent.
  std::vector<uint32_t> numbers_;  // These three: for each entry.
  std::vector<CellKind> kinds_;
  std::vector<int32_t> codes_;  // As soon as they are known.
  // NA has a second entry for when it has quotes, since only then is it text.
  uint32_t na_number_ = Dictionary::kAbsent;
  uint32_t quoted_na_entry_ = Dictionary::kAbsent;
  bool checks_every_cell_;  // At every cell, since a likely text may be another cell's entry.
  size_t categories_left_;
  size_t category_bytes_left_;
  bool truncated_;

  // Each row's entry. They and the texts together take less room than the codes will.
  std::vector<uint16_t> low_;
  std::vector<uint8_t> high_;  // Empty while it would be all zeros.

  std::optional<EqualCategories> equal_categories_;  // Of `known_`, once they are needed.
  KindCounts counts_;
  proto::LineRemark first_stray_;
  uint64_t unseen_ = 0;
  proto::LineRemark first_unseen_;
  size_t reported_bytes_ = 0;
  std::string scratch_;
};

}  // namespace bsp::io
