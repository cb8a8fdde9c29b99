// The streaming calls of ISA-L, zstd, bzip2 and iconv, behind one interface.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "proto/input.pb.h"

namespace bsp::io {

class Codec {
 public:
  enum class Step { kMayEnd, kNeedsMore, kInvalid };

  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  // Shortens both by what it read and wrote.
  virtual Step step(std::span<char>& from, std::span<char>& into) = 0;
  // What is wrong with a file that is invalid or ends too soon.
  virtual std::string complaint() const = 0;
};

std::unique_ptr<Codec> make_decompressor(proto::InputFile::Compression compression);
std::unique_ptr<Codec> make_transcoder(const std::string& encoding);

}  // namespace bsp::io
