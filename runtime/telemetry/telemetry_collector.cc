#include "runtime/telemetry/telemetry_collector.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/protocol/combine_tree.h"

namespace bsp::runtime {
namespace {

using coord::Range;

void add_metric(proto::StepNote& note, std::string_view name, double value) {
  proto::StepNote::Metric& metric = *note.add_metrics();
  metric.mutable_name()->assign(name);
  metric.set_value(value);
}

template <class Counters>
auto place_of(Counters& counters, std::string_view name) {
  return std::lower_bound(counters.begin(), counters.end(), name,
                          [](const auto& counter, auto sought) { return counter.name() < sought; });
}

void add_counter(proto::TelemetryTotals& totals, const std::string& name, int64_t amount) {
  auto& counters = *totals.mutable_counters();
  const auto index = place_of(counters, name) - counters.begin();
  if (index == counters.size() || counters[index].name() != name) {
    check_name_count(counters.size() + 1);
    counters.Add()->set_name(name);
    std::rotate(counters.pointer_begin() + index, counters.pointer_end() - 1,
                counters.pointer_end());
  }
  int64_t total = 0;
  __builtin_add_overflow(counters[index].value(), amount, &total);
  counters[index].set_value(total);
}

}  // namespace

void TelemetryCollector::reset() {
  nodes_in_use_ = 0;
  own_.clear();
  measured_.clear_metrics();
  totals_ = nullptr;
}

io::Payload TelemetryCollector::take(Range node, const io::Payload& answer) {
  for (size_t i = nodes_in_use_; i-- > 0;) {
    if (nodes_[i].range.begin < node.end && node.begin < nodes_[i].range.end)
      std::swap(nodes_[i], nodes_[--nodes_in_use_]);
  }
  const auto [size, telemetry] = Telemetry::split(*answer);
  if (!telemetry.empty()) {
    if (nodes_in_use_ == nodes_.size()) nodes_.emplace_back();
    nodes_[nodes_in_use_].range = node;
    nodes_[nodes_in_use_++].telemetry.load(telemetry);
  }
  return answer.part(0, size);
}

// Along the tree of the answers, so that the sum of a metric is as repeatable as theirs.
Telemetry* TelemetryCollector::total_of(Range range, std::span<Node> inside) {
  if (inside.size() <= 1) return inside.empty() ? nullptr : &inside[0].telemetry;
  const uint32_t middle = coord::tree_middle(range);
  const auto is_left = [middle](const Node& node) { return node.range.begin < middle; };
  const size_t lefts = std::ranges::partition(inside, is_left).begin() - inside.begin();
  Telemetry* left = total_of({range.begin, middle}, inside.first(lefts));
  Telemetry* right = total_of({middle, range.end}, inside.subspan(lefts));
  if (left != nullptr && right != nullptr) left->add(*right);
  return left != nullptr ? left : right;
}

void TelemetryCollector::close_round(const proto::TelemetryTotals& totals) {
  totals_ = &totals;
  const std::span nodes(nodes_.data(), std::exchange(nodes_in_use_, 0));
  if (const Telemetry* total = total_of({0, partitions_}, nodes)) own_.add(*total);
}

void TelemetryCollector::close_round(const proto::TelemetryTotals& totals, const Telemetry& total) {
  totals_ = &totals;
  own_.add(total);
}

void TelemetryCollector::metric(std::string_view name, double value) {
  check_name(name);
  add_metric(measured_, name, value);
}

int64_t TelemetryCollector::counted(std::string_view name) const {
  if (totals_ == nullptr) return 0;
  const auto entered = place_of(totals_->counters(), name);
  int64_t total =
      entered != totals_->counters().end() && entered->name() == name ? entered->value() : 0;
  for (const auto& counter : own_.counters()) {
    if (counter.is_used && counter.name == name)
      __builtin_add_overflow(total, counter.value, &total);
  }
  return total;
}

void TelemetryCollector::enter(proto::StepNote& note, proto::TelemetryTotals& totals) {
  if (measured_.metrics_size() > 0) note.mutable_metrics()->Swap(measured_.mutable_metrics());
  if (!own_.empty()) {
    for (const auto& [name, value, is_used] : own_.metrics()) {
      const auto has_name = [&name = name](const auto& metric) { return metric.name() == name; };
      if (is_used && std::ranges::none_of(note.metrics(), has_name)) add_metric(note, name, value);
    }
    for (const auto& [name, value, is_used] : own_.counters()) {
      if (is_used) add_counter(totals, name, value);
    }
    enter_messages(note, totals);
  }
  reset();
}

void TelemetryCollector::enter_messages(proto::StepNote& note,
                                        proto::TelemetryTotals& totals) const {
  const auto add = [&](int64_t partition, const std::string& text) {
    if (totals.messages() > kMostMessagesInJob) return;
    totals.set_messages(totals.messages() + 1);
    proto::StepNote::Message& message = *note.add_messages();
    message.set_number(totals.messages());
    if (totals.messages() > kMostMessagesInJob) {
      return message.set_text(
          fmt::format("the app has said {} things; no more are shown", kMostMessagesInJob));
    }
    if (partition != Telemetry::kMaster) message.set_partition(partition);
    message.set_text(text);
  };
  for (const auto& [partition, text] : own_.messages()) add(partition, text);
  if (own_.messages_dropped() > 0 && totals.messages() <= kMostMessagesInJob)
    add(Telemetry::kMaster, fmt::format("and {} more in this step", own_.messages_dropped()));
}

}  // namespace bsp::runtime
