// Reads the text of one file of a plan, some whole lines at a time.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "io/storage/storage.h"
#include "io/table/columns/scan.h"
#include "io/table/text/decoded_text.h"
#include "proto/input.pb.h"

namespace bsp::io {

inline bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

// Past the line end at `at`, which may be CR LF. A window never ends between the two.
inline const char* skip_line_end(const char* at, const char* end) {
  return at + (at[0] == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1);
}

// Opens a file of the plan, and refuses one that has changed since.
std::unique_ptr<FileReader> open_unchanged(Storage& storage, const proto::InputPlan& plan,
                                           const proto::InputFile& file);

class TextWindow {
 public:
  TextWindow(std::unique_ptr<FileReader> reader, const proto::InputPlan& plan,
             const proto::InputFile& file);
  ~TextWindow();

  // Call one of these first. It starts at an offset in the text, or at the first line at or after
  // a cut. False if that is not before end(). Cuts are like a Segment's.
  bool start_at(uint64_t offset, uint64_t end_cut);
  bool start_after_cut(uint64_t cut, uint64_t end_cut);
  // The offset of `end_cut`, past which it reads only a little at a time. While it lies beyond the
  // lines, it may be kEndOfFile.
  uint64_t end() const { return decoded_ ? decoded_->end() : end_cut_; }

  // Every line has its line end, even if the file's last has none.
  std::string_view lines() const { return {buffer_.data() + begin_, lines_end_ - begin_}; }
  uint64_t offset() const { return offset_; }  // Of lines().
  bool holds_last_line() const { return ended_; }

  // How much it reads at a time, within limits.
  void prefer_reads_of(size_t bytes);
  void consume(size_t bytes);
  // Reads until there is another line. False at the end of the file or at kMaxRecordBytes.
  bool extend();

  // Notes the length of a decoded file's text.
  void measure(proto::InputFile& file) const {
    if (decoded_) decoded_->measure(file);
  }
  // Refuses a file that changed while it was read.
  void close();

 private:
  void set_end(uint64_t end_cut);
  void read_more();

  const proto::InputPlan& plan_;
  const proto::InputFile& file_;
  std::unique_ptr<FileReader> reader_;
  std::optional<DecodedText> decoded_;
  std::vector<char> buffer_;
  size_t begin_ = kTextPadding;  // These three are places in the buffer.
  size_t lines_end_ = kTextPadding;
  size_t end_ = kTextPadding;
  uint64_t offset_ = 0;
  uint64_t end_cut_ = 0;
  size_t read_bytes_;
  bool ended_ = false;
};

}  // namespace bsp::io
