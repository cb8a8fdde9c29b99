// All that a steward says: the job's events, and its own. See docs/formats.md.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "coordinator/events/event.h"
#include "io/base/loop.h"

namespace bsp::deploy {

inline constexpr int kJournalFormat = 1;

// One JSON object a line, on standard output. Each has the steward's random name and a number, so
// that a reader can go through a log twice.
class Journal {
 public:
  // `mailbox` gets a copy if it is a URL.
  Journal(io::Loop& loop, const std::string& mailbox);

  void write(const coord::Event& event);
  // The text of an event.
  void write(std::string_view line);
  void flush();

 private:
  std::string mailbox_;
  std::string writer_;
  uint64_t lines_ = 0;
  std::string unposted_;
  std::unique_ptr<io::Timer> next_page_;
};

}  // namespace bsp::deploy
