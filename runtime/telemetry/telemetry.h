// An app's counters, metrics and messages.
//
// A worker's telemetry is part of its answer: it combines with it, and travels at the end of its
// bytes. So it counts exactly when that answer does, whatever is retried or computed twice.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bsp/archive.h"
#include "bsp/context.h"
#include "io/base/payload.h"

namespace bsp::runtime {

inline constexpr size_t kMostNames = 256;
inline constexpr size_t kLongestName = 100;
inline constexpr size_t kLongestMessage = 500;
inline constexpr size_t kMostMessagesInStep = 20;

// These throw Error.
void check_name(std::string_view name);
void check_name_count(size_t names);

class Telemetry final : public detail::TelemetrySink {
 public:
  static constexpr int64_t kMaster = -1;

  template <class Number>
  struct Entry {
    std::string name;
    Number value{};
    bool is_used = false;  // A name stays between steps, so that it is allocated once.
  };
  struct Message {
    int64_t partition;
    std::string text;
  };

  // Later messages are attributed to this partition.
  void set_partition(uint32_t partition) { source_partition_ = partition; }
  void metric(std::string_view name, double value) override;
  void count(std::string_view name, int64_t amount) override;
  void say(std::string_view text) override;
  int64_t counted(std::string_view) const override { return 0; }

  bool empty() const { return is_empty_; }
  void clear();
  void add(const Telemetry& next);

  // After an answer's bytes. Without telemetry, it is one word.
  void append_to(io::Buffer& answer) const;
  // Undoes append_to(). Returns the answer's own size, and the bytes for load().
  static std::pair<size_t, std::string_view> split(std::string_view answer);
  void load(std::string_view bytes);
  // These two store it among other values.
  void save(detail::Writer& out) const;
  void load(detail::Reader& in);

  // In order of name, with those that are not used.
  const std::vector<Entry<int64_t>>& counters() const { return counters_; }
  const std::vector<Entry<double>>& metrics() const { return metrics_; }
  // Those of the master, and then of the lowest partitions.
  const std::vector<Message>& messages() const { return messages_; }
  uint64_t messages_dropped() const { return dropped_; }

 private:
  bool make_room_for(int64_t partition);
  void keep(Message message);

  std::vector<Entry<int64_t>> counters_;
  std::vector<Entry<double>> metrics_;
  std::vector<Message> messages_;
  uint64_t dropped_ = 0;
  int64_t source_partition_ = kMaster;
  bool is_empty_ = true;
};

}  // namespace bsp::runtime
