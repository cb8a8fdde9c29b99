// Reads the text of one file of a plan, some whole lines at a time.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/storage/storage.h"
#include "proto/input.pb.h"

namespace bsp::io {

class Decoder;

// Parsers may load, but not use, this many bytes on either side of a window's text.
inline constexpr size_t kTextPadding = 64;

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
  // Starts empty at `offset`, and reads only a little at a time past `soft_end`.
  TextWindow(Storage& storage, const proto::InputPlan& plan, const proto::InputFile& file,
             uint64_t offset, uint64_t soft_end);
  ~TextWindow();

  // Every line has its line end, even if the file's last has none.
  std::string_view lines() const { return {buffer_.data() + begin_, lines_end_ - begin_}; }
  uint64_t offset() const { return offset_; }  // Of lines().
  bool holds_last_line() const { return ended_; }

  void consume(size_t bytes);
  // Reads until there is another line. False at the end of the file or at kMaxRecordBytes.
  bool extend();
  // Drops all through the next line end. False if no line starts before `limit`.
  bool skip_to_line(uint64_t limit);

  uint64_t estimate_text_bytes() const;
  // Refuses a file that changed while it was read, and leaves the decoder to the next partition.
  void close();

 private:
  void read_more();

  const proto::InputPlan& plan_;
  const proto::InputFile& file_;
  std::unique_ptr<FileReader> reader_;
  std::unique_ptr<Decoder> decoder_;
  std::vector<char> buffer_;
  size_t begin_ = kTextPadding;  // These three are places in the buffer.
  size_t lines_end_ = kTextPadding;
  size_t end_ = kTextPadding;
  uint64_t offset_;
  uint64_t soft_end_;
  bool ended_ = false;
};

}  // namespace bsp::io
