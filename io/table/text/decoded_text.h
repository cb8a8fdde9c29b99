// The text of a compressed or differently encoded file.
//
// A decoder cannot seek, so the threads of a process share one for each large file: whoever is
// ahead decodes, and the others follow. The length of such a text is known only at its end, so the
// plan has an estimate, and a cut at some share of that falls where the same share of the file has
// been decoded. However wrong the estimate, the partitions get equal parts of the file.
#pragma once

#include <memory>
#include <span>

#include "io/storage/storage.h"
#include "proto/input.pb.h"

namespace bsp::io {

class DecodedText {
 public:
  // `end_cut` is like Segment::end.
  DecodedText(FileReader& reader, const proto::InputPlan& plan, const proto::InputFile& file,
              uint64_t end_cut);

  // Call one of these first. A cut is a bound of a Segment, which for a decoded file is only an
  // estimate. go_to_cut() returns its true offset; reads may start one byte before that.
  void go_to_offset(uint64_t offset);
  uint64_t go_to_cut(uint64_t cut);

  // Like FileReader::read, but never goes back.
  size_t read(uint64_t offset, std::span<char> into);
  // The offset of `end_cut`; kEndOfFile while that lies beyond what was read.
  uint64_t end() const { return end_; }

  // Estimates the length of the whole text from what was read.
  void measure(proto::InputFile& file) const;

 private:
  struct Block;
  class Stream;
  class Streams;

  uint64_t file_offset_of(uint64_t cut) const;
  uint64_t offset_past_block() const;
  void join(uint64_t offset, uint64_t file_offset);
  void advance();
  void enter(std::shared_ptr<Block> block);

  FileReader& reader_;
  const proto::InputPlan& plan_;
  const proto::InputFile& file_;
  uint64_t end_in_file_;
  uint64_t end_;
  std::shared_ptr<Stream> stream_;
  std::shared_ptr<Block> block_;
};

}  // namespace bsp::io
