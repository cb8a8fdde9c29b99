// A call to a mounted file system can block for ever, and cannot be interrupted.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/base/loop.h"

namespace bsp::io {

// Lives for as long as one call to a file system. It costs nothing while there is no DiskWatch.
class DiskCall {
 public:
  // One that moves many `bytes` is given longer.
  DiskCall(std::string_view action, std::string_view path, uint64_t bytes = 0);
  DiskCall(const DiskCall&) = delete;
  ~DiskCall();

 private:
  friend class DiskWatch;

  std::string_view action_;
  std::string_view path_;
  uint64_t bytes_;
  std::optional<Duration> age_;  // From when the watch first saw it.
  std::optional<std::list<DiskCall*>::iterator> place_;
};

// Calls back once, with the cause, when a call of any thread has taken too long. One in a process.
class DiskWatch {
 public:
  DiskWatch(Loop& loop, Duration limit, std::function<void(const std::string&)> on_timeout);
  ~DiskWatch();

 private:
  std::optional<std::string> find_overdue() const;

  Duration limit_;
  std::unique_ptr<Timer> timer_;
};

}  // namespace bsp::io
