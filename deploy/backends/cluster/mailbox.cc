#include "deploy/backends/cluster/mailbox.h"

#include <fmt/core.h>

#include "io/base/error.h"
#include "io/net/secret.h"
#include "io/storage/location.h"
#include "io/storage/storage.h"
#include <nlohmann/json.hpp>

namespace bsp::deploy {
namespace {

using IfPresent = io::Storage::IfPresent;

constexpr char kPosted[] = "/posted";
constexpr char kJournal[] = "/journal";
constexpr size_t kPagesKept = 120;
// A store tells nobody of a new file.
constexpr Duration kScanInterval = 500ms;

std::string write_draft(const std::string& mailbox, std::string_view bytes) {
  std::string path = mailbox + "/draft-" + io::to_hex(io::random_bytes(8));
  io::any_storage().write_all(path, bytes);
  return path;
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

void post_to_mailbox(const std::string& mailbox, const std::string& name, std::string_view bytes) {
  io::Storage& storage = io::any_storage();
  storage.make_folders(mailbox + kPosted);
  storage.move(write_draft(mailbox, bytes), mailbox + kPosted + "/" + name, IfPresent::kReplace);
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

void add_journal_page(const std::string& mailbox, std::string_view lines) {
  io::Storage& storage = io::any_storage();
  const std::string folder = mailbox + kJournal;
  const std::vector<io::FileInfo> pages = storage.list(folder);
  if (pages.empty()) storage.make_folders(folder);
  const uint64_t last = pages.empty() ? 0 : std::strtoull(pages.back().name.c_str(), nullptr, 10);
  const std::string draft = write_draft(mailbox, lines);
  if (!storage.move(draft, fmt::format("{}/{:012}", folder, last + 1), IfPresent::kKeep)) {
    storage.remove(draft);
    throw Error(Status::kUnavailable, "another steward is writing to " + folder);
  }
  if (pages.size() >= kPagesKept) storage.remove(folder + "/" + pages.front().name);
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
