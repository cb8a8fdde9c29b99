#include "runtime/telemetry/telemetry.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "io/base/error.h"

namespace bsp::runtime {
namespace {

// One line that no terminal takes for a command, cut between characters.
std::string printable(std::string_view text, size_t most) {
  const auto byte = [&](size_t at) {
    return at < text.size() ? static_cast<uint8_t>(text[at]) : 0;
  };
  constexpr std::string_view kCut = "...";
  size_t end = text.size() > most ? most - kCut.size() : text.size();
  while (end > 0 && (byte(end) & 0xc0) == 0x80) --end;
  std::string line;
  for (size_t at = 0; at < end; ++at) {
    const bool is_c1 = byte(at) == 0xc2 && (byte(at + 1) & 0xe0) == 0x80;
    line += is_c1 || byte(at) < 0x20 || byte(at) == 0x7f ? ' ' : text[at];
    if (is_c1) ++at;
  }
  if (end < text.size()) line += kCut;
  return line;
}

template <class Number>
Number& value_of(std::vector<Telemetry::Entry<Number>>& entries, std::string_view name) {
  auto entry = std::ranges::lower_bound(
      entries, name, {}, [](const auto& each) -> std::string_view { return each.name; });
  if (entry == entries.end() || entry->name != name) {
    check_name(name);
    check_name_count(entries.size() + 1);
    entry = entries.insert(entry, {std::string(name)});
  }
  if (!std::exchange(entry->is_used, true)) entry->value = 0;
  return entry->value;
}

struct BufferWriter final : detail::Writer {
  explicit BufferWriter(io::Buffer& to) : buffer(to) {}
  void write(const void* bytes, size_t size) override {
    buffer.append({static_cast<const char*>(bytes), size});
  }
  io::Buffer& buffer;
};

template <class Number>
void save_used(detail::Writer& out, const std::vector<Telemetry::Entry<Number>>& entries) {
  detail::save<uint64_t>(out,
                         std::ranges::count(entries, true, &Telemetry::Entry<Number>::is_used));
  for (const auto& entry : entries) {
    if (entry.is_used) detail::save(out, std::tie(entry.name, entry.value));
  }
}

template <class Number>
void load_used(detail::Reader& in, std::vector<Telemetry::Entry<Number>>& entries) {
  for (auto left = detail::load_new<uint64_t>(in); left > 0; --left) {
    Number& value = value_of(entries, in.take(detail::load_new<uint64_t>(in)));
    detail::load(in, value);
  }
}

}  // namespace

void check_name(std::string_view name) {
  // The master's metrics come by in every step, and must not allocate.
  const bool is_ascii =
      std::ranges::all_of(name, [](unsigned char c) { return c >= ' ' && c <= '~'; });
  if (!name.empty() && name.size() <= kLongestName &&
      (is_ascii || printable(name, kLongestName) == name))
    return;
  throw Error(Status::kFailed,
              "'{}' cannot name a counter or metric: use 1 to {} bytes on one line",
              printable(name, kLongestName), kLongestName);
}

void check_name_count(size_t names) {
  if (names <= kMostNames) return;
  throw Error(Status::kFailed,
              "a job may have {} counters, and as many metrics from its partitions; "
              "keep data out of their names",
              kMostNames);
}

void Telemetry::metric(std::string_view name, double value) {
  value_of(metrics_, name) += value;
  is_empty_ = false;
}

void Telemetry::count(std::string_view name, int64_t amount) {
  int64_t& value = value_of(counters_, name);
  // It wraps, so that the order of the additions never matters.
  __builtin_add_overflow(value, amount, &value);
  is_empty_ = false;
}

void Telemetry::say(std::string_view text) {
  is_empty_ = false;
  if (make_room_for(source_partition_)) keep({source_partition_, printable(text, kLongestMessage)});
}

bool Telemetry::make_room_for(int64_t partition) {
  if (messages_.size() < kMostMessagesInStep) return true;
  ++dropped_;
  if (partition >= messages_.back().partition) return false;
  messages_.pop_back();
  return true;
}

void Telemetry::keep(Message message) {
  const auto place =
      std::ranges::upper_bound(messages_, message.partition, {}, &Message::partition);
  messages_.insert(place, std::move(message));
}

void Telemetry::clear() {
  if (std::exchange(is_empty_, true)) return;
  for (auto& counter : counters_) counter.is_used = false;
  for (auto& metric : metrics_) metric.is_used = false;
  messages_.clear();
  dropped_ = 0;
}

void Telemetry::add(const Telemetry& next) {
  if (next.empty()) return;
  is_empty_ = false;
  for (const auto& [name, value, is_used] : next.counters_) {
    if (is_used) count(name, value);
  }
  for (const auto& [name, value, is_used] : next.metrics_) {
    if (is_used) metric(name, value);
  }
  for (const Message& message : next.messages_) {
    if (make_room_for(message.partition)) keep(message);
  }
  dropped_ += next.dropped_;
}

void Telemetry::append_to(io::Buffer& answer) const {
  static constexpr std::array<char, sizeof(uint64_t)> kSizeOfNone{};
  if (empty()) return answer.append({kSizeOfNone.data(), kSizeOfNone.size()});
  BufferWriter out(answer);
  const size_t start = answer.size();
  save(out);
  // The arrays of the next answer stay aligned.
  while ((answer.size() - start) % sizeof(uint64_t) != 0) detail::save(out, '\0');
  detail::save<uint64_t>(out, answer.size() - start);
}

std::pair<size_t, std::string_view> Telemetry::split(std::string_view answer) {
  if (answer.empty()) return {};
  BSP_CHECK(answer.size() >= sizeof(uint64_t));
  const size_t end = answer.size() - sizeof(uint64_t);
  uint64_t size = 0;
  std::memcpy(&size, &answer[end], sizeof size);
  BSP_CHECK(size <= end);
  return {end - size, answer.substr(end - size, size)};
}

void Telemetry::save(detail::Writer& out) const {
  save_used(out, counters_);
  save_used(out, metrics_);
  detail::save(out, std::tie(messages_, dropped_));
}

void Telemetry::load(std::string_view bytes) {
  detail::Reader in(bytes);
  load(in);
}

void Telemetry::load(detail::Reader& in) {
  clear();
  is_empty_ = false;
  load_used(in, counters_);
  load_used(in, metrics_);
  detail::load(in, messages_);
  detail::load(in, dropped_);
}

}  // namespace bsp::runtime
