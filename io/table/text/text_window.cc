#include "io/table/text/text_window.h"

#include <algorithm>
#include <cstring>

#include "io/table/columns/limits.h"
#include "io/table/columns/messages.h"
#include "io/table/plan/files.h"

namespace bsp::io {
namespace {

constexpr size_t kReadBytes = 256 << 10;  // Stays in the second-level cache while it is parsed.
constexpr size_t kMaxReadBytes = 2 << 20;
constexpr size_t kShortReadBytes = 4 << 10;

void check_unchanged(FileReader& reader, const proto::InputPlan& plan,
                     const proto::InputFile& file) {
  const FileInfo now = reader.info();
  if (now.size != file.size() || now.version != file.version()) {
    refuse("{} has changed since the job started", path_of(plan, file));
  }
}

// One window after another uses the same memory.
thread_local std::vector<char> spare_buffer;

}  // namespace

std::unique_ptr<FileReader> open_unchanged(Storage& storage, const proto::InputPlan& plan,
                                           const proto::InputFile& file) {
  std::unique_ptr<FileReader> reader =
      storage.reopen(path_of(plan, file), {.size = file.size(), .version = file.version()});
  if (!reader) refuse("{} is gone, or is a link to nothing", path_of(plan, file));
  check_unchanged(*reader, plan, file);
  return reader;
}

TextWindow::TextWindow(std::unique_ptr<FileReader> reader, const proto::InputPlan& plan,
                       const proto::InputFile& file)
    : plan_(plan),
      file_(file),
      reader_(std::move(reader)),
      buffer_(std::move(spare_buffer)),
      read_bytes_(kReadBytes) {
  buffer_.resize(std::max(buffer_.size(), 2 * kTextPadding));
}

void TextWindow::set_end(uint64_t end_cut) {
  end_cut_ = end_cut;
  if (file_.has_compression() || plan_.has_encoding()) {
    decoded_.emplace(*reader_, plan_, file_, end_cut);
  }
}

bool TextWindow::start_at(uint64_t offset, uint64_t end_cut) {
  set_end(end_cut);
  if (decoded_) decoded_->go_to_offset(offset);
  if (!decoded_) reader_->will_read(offset, end_cut);
  offset_ = offset;
  return offset_ < end();
}

TextWindow::~TextWindow() {
  if (buffer_.size() <= 2 * kMaxReadBytes) spare_buffer = std::move(buffer_);
}

void TextWindow::prefer_reads_of(size_t bytes) {
  read_bytes_ = std::clamp(bytes, kReadBytes, kMaxReadBytes);
}

void TextWindow::consume(size_t bytes) {
  begin_ += bytes;
  offset_ += bytes;
}

void TextWindow::read_more() {
  const size_t held = end_ - begin_;
  std::memmove(buffer_.data() + kTextPadding, buffer_.data() + begin_, held);
  lines_end_ -= begin_ - kTextPadding;
  begin_ = kTextPadding;
  end_ = begin_ + held;

  const uint64_t from = offset_ + held;
  const uint64_t likely_end = std::min(end(), decoded_ ? kEndOfFile : file_.size());
  const size_t due = std::min<uint64_t>(likely_end - std::min(likely_end, from), read_bytes_);
  // Doubles for a long record, since each try splits it again from its start.
  const size_t wanted = std::min(std::max(due + kShortReadBytes, held), kMaxRecordBytes + 1 - held);
  buffer_.resize(std::max(buffer_.size(), end_ + wanted + 1 + kTextPadding));
  const std::span<char> room(buffer_.data() + end_, wanted);
  const size_t got = decoded_ ? decoded_->read(from, room) : reader_->read(from, room);
  end_ += got;
  ended_ = got < wanted;
  if (ended_ && end_ > begin_ && !is_line_end(buffer_[end_ - 1])) buffer_[end_++] = '\n';

  size_t at = end_;
  if (!ended_ && buffer_[at - 1] == '\r') --at;  // Its LF may be still to come.
  while (at > lines_end_ && !is_line_end(buffer_[at - 1])) --at;
  lines_end_ = at;
}

bool TextWindow::extend() {
  const size_t before = lines().size();
  while (!ended_ && end_ - begin_ <= kMaxRecordBytes && lines().size() == before) read_more();
  return lines().size() > before;
}

bool TextWindow::start_after_cut(uint64_t cut, uint64_t end_cut) {
  set_end(end_cut);
  offset_ = (decoded_ ? decoded_->go_to_cut(cut) : cut) - 1;
  if (!decoded_) reader_->will_read(offset_, end_cut);
  while (lines().empty()) {
    if (ended_ || offset_ >= end()) return false;
    if (end_ > begin_) consume(end_ - begin_ - 1);  // The last byte may be a CR.
    lines_end_ = begin_;
    read_more();
  }
  const std::string_view text = lines();
  const char* line_end = std::find_if(text.begin(), text.end(), is_line_end);
  consume(skip_line_end(line_end, text.end()) - text.begin());
  return offset_ < end();
}

void TextWindow::close() { check_unchanged(*reader_, plan_, file_); }

}  // namespace bsp::io
