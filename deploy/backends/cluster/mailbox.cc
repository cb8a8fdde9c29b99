#include "deploy/backends/cluster/mailbox.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "io/base/error.h"
#include "io/net/secret.h"
#include "io/storage/location.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

using IfPresent = io::Storage::IfPresent;

constexpr char kPosted[] = "/posted";
constexpr char kJournal[] = "/journal";
constexpr size_t kPagesKept = 120;
constexpr Duration kPageInterval = 500ms;
constexpr size_t kMostUnposted = size_t{16} << 20;
// A store tells nobody of a new file.
constexpr Duration kScanInterval = 500ms;

// Stores cannot append, so the journal is a row of numbered pages, of which the newest are kept.
void add_journal_page(const std::string& mailbox, std::string_view lines) {
  io::Storage& storage = io::any_storage();
  const std::string folder = mailbox + kJournal;
  const std::vector<io::FileInfo> pages = storage.list(folder);
  if (pages.empty()) storage.make_folders(folder);
  const uint64_t last = pages.empty() ? 0 : std::strtoull(pages.back().name.c_str(), nullptr, 10);
  if (!write_whole(mailbox, fmt::format("{}/{:012}", folder, last + 1), lines, IfPresent::kKeep))
    throw Error(Status::kUnavailable, "another steward is writing to " + folder);
  if (pages.size() >= kPagesKept) storage.remove(folder + "/" + pages.front().name);
}

}  // namespace

std::optional<StewardRequest> StewardRequest::parse(const std::string& bytes) {
  const nlohmann::json json = nlohmann::json::parse(bytes, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return std::nullopt;
  return StewardRequest{json.value("verb", ""), json.value("number", 0U), json.value("text", "")};
}

std::string StewardRequest::to_text() const {
  const nlohmann::json json{{"verb", verb}, {"number", number}, {"text", text}};
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

bool write_whole(const std::string& drafts, const std::string& path, std::string_view bytes,
                 IfPresent if_present) {
  io::Storage& storage = io::any_storage();
  const std::string draft = drafts + "/draft-" + io::to_hex(io::random_bytes(8));
  storage.write_all(draft, bytes);
  if (storage.move(draft, path, if_present)) return true;
  storage.remove(draft);
  return false;
}

void post_to_mailbox(const std::string& mailbox, const std::string& name, std::string_view bytes) {
  io::any_storage().make_folders(mailbox + kPosted);
  write_whole(mailbox, mailbox + kPosted + "/" + name, bytes, IfPresent::kReplace);
}

MailboxReader::MailboxReader(io::UvLoop& loop, const std::string& mailbox, Take take)
    : folder_(mailbox + kPosted),
      take_(std::move(take)),
      next_scan_(loop.timer([this] { collect(); })) {
  next_scan_->start({});
  if (io::is_url(mailbox)) return;
  io::local_storage().make_folders(folder_);
  uv_fs_event_init(loop.uv(), changes_.emplace(this).get());
  const auto on_change = [](uv_fs_event_t* handle, const char*, int, int) {
    static_cast<MailboxReader*>(handle->data)->next_scan_->start({});
  };
  // A crowded node may have no inotify instance left, and then the timer stands in.
  if (uv_fs_event_start(changes_->get(), on_change, folder_.c_str(), 0) != 0) changes_.reset();
}

void MailboxReader::collect() {
  if (!changes_) next_scan_->start(kScanInterval);
  io::Storage& storage = io::any_storage();
  try {
    for (const io::FileInfo& file : storage.list(folder_)) {
      auto bytes = storage.read_all(folder_ + "/" + file.name);
      storage.remove(folder_ + "/" + file.name);
      if (bytes) take_(file.name, std::move(*bytes));
    }
  } catch (const Error& error) {
    // Whoever has posted it does so again.
    fmt::print(stderr, "bsp-run steward: {}\n", error.what());
  }
}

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

std::string JournalReader::fresh() {
  io::Storage& storage = io::any_storage();
  std::string lines;
  std::string last = last_page_;
  for (const io::FileInfo& page : storage.list(mailbox_ + kJournal)) {
    if (page.name <= last) continue;
    lines += storage.read_all(mailbox_ + kJournal + "/" + page.name).value_or("");
    last = page.name;
  }
  last_page_ = last;
  return lines;
}

}  // namespace bsp::deploy
