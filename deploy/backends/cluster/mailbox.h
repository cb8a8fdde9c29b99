// How a launcher and a steward talk: see docs/formats.md. The steward's journal has the job's
// events and its answers.
//
// A steward's mailbox is a folder. Launchers post requests and the plugin into it. Where the folder
// is a URL, which a launcher can read too, the steward also keeps its journal there.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "coordinator/events/event.h"
#include "io/storage/storage.h"
#include "io/uv/uv_loop.h"

namespace bsp::deploy {

// What a command asks of a steward, who answers in its journal. It may be carried out twice.
struct StewardRequest {
  static constexpr char kScale[] = "scale";  // To `number` workers.
  static constexpr char kCancel[] = "cancel";
  static constexpr char kStop[] = "stop";  // With the status `number` and the cause `text`.
  static constexpr char kStatus[] = "status";
  static constexpr char kCheckpoint[] = "checkpoint";  // Into the folder `text`.
  static constexpr char kStore[] = "store";            // `text` is a StoreRelay's.
  static constexpr char kCheckInput[] = "check-input";

  // None for a file that has been cut short.
  static std::optional<StewardRequest> parse(const std::string& bytes);
  std::string to_text() const;

  std::string verb;
  uint32_t number = 0;
  std::string text;
};

// The file appears whole or not at all, by way of the folder `drafts`. False if another is kept.
bool write_whole(const std::string& drafts, const std::string& path, std::string_view bytes,
                 io::Storage::IfPresent if_present);
// Makes the folders.
void post_to_mailbox(const std::string& mailbox, const std::string& name, std::string_view bytes);

// The steward's end. It removes each file that it hands over.
class MailboxReader {
 public:
  using Take = std::function<void(const std::string& name, std::string bytes)>;

  MailboxReader(io::UvLoop& loop, const std::string& mailbox, Take take);

 private:
  void collect();

  std::string folder_;
  Take take_;
  std::unique_ptr<io::Timer> next_scan_;
  std::optional<io::UvHandle<uv_fs_event_t>> changes_;
};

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

class JournalReader {
 public:
  explicit JournalReader(std::string mailbox) : mailbox_(std::move(mailbox)) {}

  // The whole lines that have been written since the last call.
  std::string fresh();

 private:
  std::string mailbox_;
  std::string last_page_;
};

}  // namespace bsp::deploy
