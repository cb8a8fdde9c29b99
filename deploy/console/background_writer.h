#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "io/base/descriptor.h"

namespace bsp::deploy {

// Writes lines without waiting for their reader, such as a pager or a stopped terminal: a loop that
// waited would not hear its processes, and would take them for frozen. A regular file has no such
// reader, and is written at once.
class BackgroundWriter {
 public:
  explicit BackgroundWriter(io::Descriptor file);
  // Waits until all is written.
  ~BackgroundWriter();

  // Throws Error once a write has failed. Lines are left out while many megabytes wait.
  void write(std::string_view lines);
  void flush();
  bool is_idle();
  // Since the last call. 0 until there is room again.
  size_t take_lines_left_out();

 private:
  void keep_writing();

  const io::Descriptor file_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string waiting_;
  size_t lines_left_out_ = 0;
  bool is_writing_ = false;
  bool is_closing_ = false;
  std::exception_ptr failure_;
  std::thread thread_;  // None for a regular file.
};

}  // namespace bsp::deploy
