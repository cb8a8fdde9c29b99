// The first lines of a file, from which the plan is made.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/storage/storage.h"
#include "io/table/plan/plan_context.h"
#include "proto/input.pb.h"

namespace bsp::io {

// A record that is not empty.
struct SampleRow {
  std::vector<std::string> cells;  // Unquoted. None if its quotes are wrong.
  std::string_view line;           // Its first, in the FileHead.
  uint64_t offset = 0;
  uint32_t lines_before = 0;
  uint64_t next_offset = 0;
  uint32_t lines = 1;

  bool starts_with_hash() const { return line.starts_with('#'); }
};

using Sample = std::vector<SampleRow>;

// The most frequent number of cells.
size_t usual_width(const Sample& rows);

class FileHead {
 public:
  // Reads at least `bytes` and `lines` of text past `skip_lines`, if there is that much; with no
  // `bytes`, just the lines. Notes in `file` its compression, the length of its text and where the
  // head starts.
  FileHead(Storage& storage, const proto::InputPlan& plan, proto::InputFile& file, size_t bytes,
           size_t lines, uint32_t skip_lines);

  std::string_view text() const;
  const proto::InputFile& file() const { return *file_; }
  const std::string& path() const { return path_; }
  // Leaves out the lines that start with the dialect's own comment mark.
  Sample split(const proto::Dialect& dialect, size_t max_rows) const;

 private:
  const proto::InputFile* file_;
  std::string path_;
  std::string padded_text_;
  uint64_t offset_ = 0;
  uint32_t lines_before_ = 0;
  bool is_whole_file_ = false;
};

// The head of the first file that has rows. Refuses a file that is not text.
const FileHead& input_head(PlanContext& context);
// Reads the first line of every file, several files at a time, and visits them in order. This also
// notes each file's compression and length in the plan, so every text format must call it.
void for_each_first_line(PlanContext& context,
                         const std::function<void(proto::InputFile&, const FileHead&)>& visit);
// The same for a format that has no headers to look at.
inline void measure_files(PlanContext& context) {
  for_each_first_line(context, [](proto::InputFile&, const FileHead&) {});
}

}  // namespace bsp::io
