#include "deploy/console/background_writer.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "io/base/error.h"

namespace bsp::deploy {
namespace {

constexpr size_t kMostBytesWaiting = size_t{32} << 20;

}  // namespace

BackgroundWriter::BackgroundWriter(io::Descriptor file) : file_(std::move(file)) {
  struct stat facts{};
  if (fstat(file_.fd(), &facts) == 0 && !S_ISREG(facts.st_mode))
    thread_ = std::thread([this] { keep_writing(); });
}

BackgroundWriter::~BackgroundWriter() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void BackgroundWriter::write(std::string_view lines) {
  if (!thread_.joinable()) return file_.write(lines);
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (waiting_.size() >= kMostBytesWaiting) {
    lines_left_out_ += std::ranges::count(lines, '\n');
    return;
  }
  waiting_ += lines;
  changed_.notify_all();
}

void BackgroundWriter::flush() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return waiting_.empty() && !is_writing_; });
}

bool BackgroundWriter::is_idle() {
  const std::lock_guard lock(mutex_);
  return waiting_.empty() && !is_writing_;
}

size_t BackgroundWriter::take_lines_left_out() {
  const std::lock_guard lock(mutex_);
  return waiting_.size() < kMostBytesWaiting ? std::exchange(lines_left_out_, 0) : 0;
}

void BackgroundWriter::keep_writing() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return !waiting_.empty() || is_closing_; });
    if (waiting_.empty()) return;
    const std::string bytes = std::exchange(waiting_, {});
    is_writing_ = true;
    lock.unlock();
    std::exception_ptr failure;
    try {
      file_.write(bytes);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    lock.lock();
    is_writing_ = false;
    if (failure) failure_ = failure;
    changed_.notify_all();
  }
}

}  // namespace bsp::deploy
