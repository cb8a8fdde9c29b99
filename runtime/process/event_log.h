#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/events/event.h"
#include "io/storage/storage.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::runtime {

// Where one process's events go: to its launcher, if it has one, and to its segment of the run's
// log. Neither a launcher that does not read nor a full disk holds the process up.
class EventLog final : public coord::EventSink {
 public:
  explicit EventLog(int launcher_socket) : launcher_(launcher_socket) {}

  // Before the first event. It is called from any thread, one event at a time.
  using Listener = std::function<void(const coord::Event& event, const std::string& line)>;
  void add_listener(Listener listener) { listeners_.push_back(std::move(listener)); }

  // Keeps the events until open_segment(): a master may be elected before it has made its job.
  void await_segment();
  void open_segment(io::Storage& storage, const std::string& path);
  // On NFS and FUSE, a folder cannot be removed while a file in it is open. A URL is not affected.
  void close_segment();
  void emit(const coord::Event& event) override;
  void flush() override;
  // An empty line, which tells the launcher that this process runs.
  void beat();

 private:
  void send(const std::string& line);

  std::mutex mutex_;
  int launcher_;
  std::vector<Listener> listeners_;
  CommitThinner thinner_;

  std::string unsent_;
  std::optional<std::string> unstored_;  // While the segment is awaited.
  std::shared_ptr<io::FileWriter> segment_;
  bool is_remote_ = false;
};

}  // namespace bsp::runtime
