#include "deploy/backends/cluster/journal.h"

#include <fmt/core.h>

#include "deploy/backends/cluster/mailbox.h"
#include "io/net/secret.h"
#include "io/storage/location.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

constexpr Duration kPageInterval = 500ms;
constexpr size_t kMostUnposted = size_t{16} << 20;

}  // namespace

Journal::Journal(io::Loop& loop, const std::string& mailbox)
    : mailbox_(io::is_url(mailbox) ? mailbox : ""),
      writer_(io::to_hex(io::random_bytes(4))),
      next_page_(loop.timer([this] { flush(); })) {}

void Journal::write(const coord::Event& event) { write(runtime::event_line(event)); }

void Journal::write(std::string_view line) {
  const std::string entry =
      fmt::format("{},\"journal\":[{},\"{}\",{}]}}\n", line.substr(0, line.rfind('}')),
                  kJournalFormat, writer_, ++lines_);
  std::fputs(entry.c_str(), stdout);
  std::fflush(stdout);
  if (mailbox_.empty()) return;
  if (unposted_.size() > kMostUnposted) unposted_.clear();
  if (unposted_.empty()) next_page_->start(kPageInterval);
  unposted_ += entry;
}

void Journal::flush() {
  if (unposted_.empty()) return;
  try {
    add_journal_page(mailbox_, unposted_);
    unposted_.clear();
  } catch (const Error& error) {
    fmt::print(stderr, "bsp-run steward: {}\n", error.what());
    next_page_->start(kPageInterval);
  }
}

}  // namespace bsp::deploy
