// Turns a compressed or differently encoded file into UTF-8 text.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/storage/storage.h"
#include "proto/input.pb.h"

namespace bsp::io {

// Judges by a file's first bytes, and refuses the binary formats that it knows by name.
proto::InputFile::Compression identify_file(std::string_view first_bytes, const std::string& path);

// Decodes from the file's beginning, so it can go forward but only a little way back. It holds no
// open file, and so may wait for the next partition of the same file.
class Decoder {
 public:
  Decoder(std::string path, proto::InputFile::Compression compression, const std::string& encoding);
  ~Decoder();

  uint64_t earliest_offset() const { return text_offset_; }
  // Like FileReader::read, with an offset in the text that is at least earliest_offset().
  size_t read(FileReader& file, uint64_t offset, std::span<char> into);
  // The length of the whole text, judging by what was decoded so far.
  uint64_t estimate_text_bytes(uint64_t file_size) const;

 private:
  struct Stage;
  size_t pull(FileReader& file, size_t depth, std::span<char> into);
  bool decode_block(FileReader& file);

  std::string path_;
  std::vector<Stage> stages_;  // The first one reads the file.
  uint64_t file_offset_ = 0;
  std::string text_;
  uint64_t text_offset_ = 0;
  bool ended_ = false;
};

}  // namespace bsp::io
