#include "io/table/text/decoded_text.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <list>
#include <mutex>

#include "io/table/columns/messages.h"
#include "io/table/plan/files.h"
#include "io/table/text/decoder.h"

namespace bsp::io {
namespace {

constexpr size_t kBlockBytes = 128 << 10;
// For a thread that starts a little after the one that passes its place.
constexpr size_t kKeptBytes = 2 << 20;
// A reader that lags further is cut off, or it would keep all the text in between alive.
constexpr size_t kMaxLagBytes = 32 << 20;

}  // namespace

// Lives as long as a reader has yet to pass it.
struct DecodedText::Block {
  uint64_t offset = 0;
  size_t size = 0;
  uint64_t file_begin = 0;  // How much of the file had been decoded before it, and after it.
  uint64_t file_end = 0;
  std::unique_ptr<char[]> text = std::make_unique_for_overwrite<char[]>(kBlockBytes);
  std::shared_ptr<Block> next;  // Under the stream's lock, like `is_cut_off`.
  bool is_cut_off = false;

  bool is_last() const { return size < kBlockBytes; }
};

class DecodedText::Stream {
 public:
  Stream(const proto::InputPlan& plan, const proto::InputFile& file, FileReader& reader)
      : decoder_(path_of(plan, file), file.compression(), plan.encoding()),
        oldest_(decode(reader, 0)) {
    recent_.emplace_back(oldest_);
  }

  // Null once it has failed.
  std::shared_ptr<Block> oldest() {
    const std::lock_guard lock(mutex_);
    return failure_ ? nullptr : oldest_;
  }

  // Null if the block is too far behind.
  std::shared_ptr<Block> after(Block& block, FileReader& reader) {
    std::unique_lock lock(mutex_);
    decoded_.wait(lock, [&] { return block.next || block.is_cut_off || !is_decoding_; });
    if (block.next || block.is_cut_off) return block.next;
    if (failure_) std::rethrow_exception(failure_);
    is_decoding_ = true;
    lock.unlock();
    std::shared_ptr<Block> next;
    std::exception_ptr failure;
    try {
      next = decode(reader, block.offset + block.size);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    is_decoding_ = false;
    block.next = next;
    failure_ = failure;
    decoded_.notify_all();
    if (failure) std::rethrow_exception(failure);
    if (oldest_->offset + kKeptBytes < next->offset) oldest_ = oldest_->next;
    recent_.emplace_back(next);
    if (recent_.size() > kMaxLagBytes / kBlockBytes) {
      if (const std::shared_ptr<Block> lagging = recent_.front().lock()) {
        lagging->is_cut_off = true;
        lagging->next.reset();
      }
      recent_.pop_front();
    }
    return next;
  }

 private:
  std::shared_ptr<Block> decode(FileReader& reader, uint64_t offset) {
    auto block = std::make_shared<Block>();
    block->offset = offset;
    block->file_begin = decoder_.file_bytes_used();
    block->size = decoder_.read(reader, {block->text.get(), kBlockBytes});
    block->file_end = decoder_.file_bytes_used();
    return block;
  }

  Decoder decoder_;
  std::mutex mutex_;
  std::condition_variable decoded_;
  std::shared_ptr<Block> oldest_;
  std::deque<std::weak_ptr<Block>> recent_;
  bool is_decoding_ = false;
  std::exception_ptr failure_;
};

// The streams that a process used last.
class DecodedText::Streams {
 public:
  static Streams& of_process() {
    static Streams streams;
    return streams;
  }

  // The one that is furthest on without having passed either place, and its oldest block.
  std::pair<std::shared_ptr<Stream>, std::shared_ptr<Block>> join(const DecodedText& text,
                                                                  uint64_t offset,
                                                                  uint64_t file_offset) {
    const proto::InputFile& file = text.file_;
    const std::string key = fmt::format("{} {} {} {}", file.size(), file.version(),
                                        text.plan_.encoding(), path_of(text.plan_, file));
    const std::lock_guard lock(mutex_);
    auto best = streams_.end();
    std::shared_ptr<Block> first;
    for (auto at = streams_.begin(); at != streams_.end(); ++at) {
      std::shared_ptr<Block> block = at->first == key ? at->second->oldest() : nullptr;
      if (!block || block->offset > offset || block->file_begin >= file_offset) continue;
      if (first && first->offset >= block->offset) continue;
      best = at;
      first = std::move(block);
    }
    if (first) {
      streams_.splice(streams_.end(), streams_, best);
    } else {
      streams_.emplace_back(key, std::make_shared<Stream>(text.plan_, file, text.reader_));
      first = streams_.back().second->oldest();
      if (streams_.size() > kMaxStreams) streams_.pop_front();
    }
    return {streams_.back().second, first};
  }

 private:
  static constexpr size_t kMaxStreams = 8;
  std::mutex mutex_;
  std::list<std::pair<std::string, std::shared_ptr<Stream>>> streams_;
};

DecodedText::DecodedText(FileReader& reader, const proto::InputPlan& plan,
                         const proto::InputFile& file, uint64_t end_cut)
    : reader_(reader),
      plan_(plan),
      file_(file),
      end_in_file_(file_offset_of(end_cut)),
      end_(file.is_estimate() ? kEndOfFile : end_cut) {}

uint64_t DecodedText::file_offset_of(uint64_t cut) const {
  if (!file_.is_estimate() || cut == kEndOfFile) return kEndOfFile;
  return std::clamp<uint64_t>(__uint128_t{cut} * file_.size() / file_.text_bytes(), 1,
                              file_.size());
}

// The first partition of a file always owns the first row.
uint64_t DecodedText::offset_past_block() const {
  return std::max(block_->offset + block_->size, file_.data_start() + 1);
}

void DecodedText::join(uint64_t offset, uint64_t file_offset) {
  std::shared_ptr<Block> first;
  const bool reads_it_all = offset == file_.data_start() && file_offset == kEndOfFile;
  if (file_.is_estimate() && !reads_it_all) {
    std::tie(stream_, first) = Streams::of_process().join(*this, offset, file_offset);
  } else {
    stream_ = std::make_shared<Stream>(plan_, file_, reader_);
    first = stream_->oldest();
  }
  enter(std::move(first));
}

// To the next block, on another stream if this one has left it behind.
void DecodedText::advance() {
  const uint64_t wanted = block_->offset + block_->size;
  std::shared_ptr<Block> block = stream_->after(*block_, reader_);
  while (!block || block->offset < wanted) {
    if (block) {
      block = stream_->after(*block, reader_);
    } else {
      std::tie(stream_, block) = Streams::of_process().join(*this, wanted, kEndOfFile);
    }
  }
  enter(std::move(block));
}

void DecodedText::enter(std::shared_ptr<Block> block) {
  block_ = std::move(block);
  if (end_ == kEndOfFile && block_->file_end >= end_in_file_) end_ = offset_past_block();
}

void DecodedText::go_to_offset(uint64_t offset) {
  join(offset, end_in_file_);
  while (block_->offset + block_->size <= offset && !block_->is_last()) {
    advance();
  }
}

uint64_t DecodedText::go_to_cut(uint64_t cut) {
  if (!file_.is_estimate()) {
    go_to_offset(cut - 1);
    return cut;
  }
  const uint64_t file_offset = file_offset_of(cut);
  join(kEndOfFile, file_offset);
  // An empty last block has no byte to stand before a cut, but then nothing follows it either.
  while (block_->file_end < file_offset && !block_->is_last()) {
    advance();
  }
  return offset_past_block() + (block_->size == 0 ? 1 : 0);
}

size_t DecodedText::read(uint64_t offset, std::span<char> into) {
  size_t done = 0;
  while (done < into.size()) {
    BSP_CHECK(offset + done >= block_->offset);
    const uint64_t at = offset + done - block_->offset;
    if (at < block_->size) {
      done += std::string_view(block_->text.get(), block_->size)
                  .copy(into.data() + done, into.size() - done, at);
    } else if (block_->is_last()) {
      break;
    } else {
      advance();
    }
  }
  return done;
}

void DecodedText::measure(proto::InputFile& file) const {
  const uint64_t decoded = block_->offset + block_->size;
  file.set_text_bytes(decoded);
  if (block_->is_last()) return;
  const double ratio = static_cast<double>(decoded) / std::max<uint64_t>(block_->file_end, 1);
  // Never just `decoded`: some partition must come to read the rest.
  file.set_text_bytes(std::max<uint64_t>(decoded + 1, ratio * file.size()));
  file.set_is_estimate(true);
}

}  // namespace bsp::io
