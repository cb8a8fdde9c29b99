#pragma once

#include <span>
#include <vector>

#include "coordinator/protocol/partition_set.h"
#include "proto/stored.pb.h"
#include "runtime/telemetry/telemetry.h"

namespace bsp::runtime {

inline constexpr uint64_t kMostMessagesInJob = 1000;

// The master's side of telemetry: it takes the telemetry off the answers that count, adds the
// master's own, and records the total in what is committed with the step.
class TelemetryCollector final : public detail::TelemetrySink {
 public:
  explicit TelemetryCollector(uint32_t partitions) : partitions_(partitions) {}

  // Forgets what enter() has not recorded.
  void reset();
  // Forgets the answers of the round before.
  void open_round() { nodes_in_use_ = 0; }
  // Returns the answer without its telemetry. It replaces any answers that it overlaps.
  io::Payload take(coord::Range node, const io::Payload& answer);
  // Call it once a round's answers are all here, before the app's update().
  void close_round(const proto::TelemetryTotals& totals);
  // The same where the answers' telemetry has been added up elsewhere.
  void close_round(const proto::TelemetryTotals& totals, const Telemetry& total);
  // Call it after update(). It adds the step's telemetry to the note and the totals.
  void enter(proto::StepNote& note, proto::TelemetryTotals& totals);

  void metric(std::string_view name, double value) override;
  void count(std::string_view name, int64_t amount) override { own_.count(name, amount); }
  void say(std::string_view text) override { own_.say(text); }
  int64_t counted(std::string_view name) const override;

 private:
  struct Node {
    coord::Range range;
    Telemetry telemetry;
  };

  Telemetry* total_of(coord::Range range, std::span<Node> inside);
  void enter_messages(proto::StepNote& note, proto::TelemetryTotals& totals) const;

  const uint32_t partitions_;
  std::vector<Node> nodes_;  // Those past `nodes_in_use_` only keep their memory.
  size_t nodes_in_use_ = 0;
  Telemetry own_;
  proto::StepNote measured_;                        // The master's metrics, in the app's order.
  const proto::TelemetryTotals* totals_ = nullptr;  // From close_round() to enter().
};

}  // namespace bsp::runtime
