// Turns a compressed or differently encoded file into UTF-8 text.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/storage/storage.h"
#include "proto/input.pb.h"

namespace bsp::io {

// Finds a file's compression from its first bytes. Refuses known binary formats by name.
proto::InputFile::Compression identify_file(std::string_view first_bytes, const std::string& path);

// Decodes a file from its beginning. It holds no open file, and so may wait for the next partition.
class Decoder {
 public:
  Decoder(std::string path, proto::InputFile::Compression compression, const std::string& encoding);
  ~Decoder();

  // Fills `into` with the next text, or less of it at the end. Returns the bytes written.
  size_t read(FileReader& file, std::span<char> into);
  uint64_t file_bytes_used() const;

 private:
  struct Stage;
  size_t pull(FileReader& file, size_t depth, std::span<char> into);

  std::string path_;
  std::vector<Stage> stages_;  // The first one reads the file.
  uint64_t file_offset_ = 0;
  std::string held_;  // Decoded, but not yet read.
};

}  // namespace bsp::io
