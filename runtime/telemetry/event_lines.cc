#include "runtime/telemetry/event_lines.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <map>
#include <sstream>
#include <unordered_set>

#include "io/storage/location.h"

namespace bsp::runtime {
namespace {

constexpr char kSegmentPrefix[] = "events-";

// Every line starts with it, so sorting needs no parse.
double time_of(std::string_view line) {
  constexpr std::string_view kStart = R"({"time":)";
  double time = 0;
  if (line.starts_with(kStart)) std::from_chars(line.begin() + kStart.size(), line.end(), time);
  return time;
}

// A remote segment's file is removed once a longer one holds its lines.
std::map<std::string, std::string> read_segments(io::Storage& storage, const std::string& folder) {
  constexpr int kMostListings = 10;
  std::map<std::string, std::string> texts;
  std::atomic<bool> has_missed = true;
  for (int listing = 0; has_missed.exchange(false) && listing < kMostListings; ++listing) {
    std::vector<std::string> names;
    for (const io::FileInfo& file : storage.list(folder)) {
      if (file.name.starts_with(kSegmentPrefix) && texts[file.name].empty())
        names.push_back(file.name);
    }
    io::for_each_file(folder, names.size(), [&](size_t index) {
      auto text = storage.read_all(folder + "/" + names[index]);
      if (!text) has_missed = true;
      texts.at(names[index]) = std::move(text).value_or("");
    });
  }
  return texts;
}

}  // namespace

double unix_seconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return static_cast<double>(std::chrono::duration_cast<std::chrono::microseconds>(now).count()) /
         1e6;
}

std::string event_line(const coord::Event& event) { return event.to_line(unix_seconds()); }

std::string outcome_name(Status status) {
  switch (status) {
    case Status::kDone:
      return "done";
    case Status::kCancelled:
      return "cancelled";
    case Status::kUnavailable:
      return "stopped";
    case Status::kInterrupted:
      return "interrupted";
    default:
      return "failed";
  }
}

event::Finished finished_event(Status status, std::string message,
                               std::optional<coord::Failure> failure) {
  return {outcome_name(status), status, std::move(message), std::move(failure)};
}

std::string segment_path(const std::string& work_folder, const std::string& writer) {
  return work_folder + "/" + kSegmentPrefix + writer + ".jsonl";
}

std::string merge_segments(io::Storage& storage, const std::string& work_folder,
                           const std::string& more,
                           const std::function<void(const coord::Event&)>& visit) {
  std::stringstream all;
  for (const auto& [name, text] : read_segments(storage, work_folder)) all << text << '\n';
  all << more;
  std::vector<std::pair<double, std::string>> lines;
  for (std::string line; std::getline(all, line);) {
    const double time = time_of(line);
    lines.emplace_back(time, std::move(line));
  }
  std::ranges::stable_sort(lines, {}, [](const auto& line) { return line.first; });
  std::string merged;
  CommitFilter filter;
  std::unordered_set<std::string_view> seen;
  for (const auto& [time, line] : lines) {
    if (!seen.insert(line).second) continue;
    // A process that was killed may have left half a line.
    const auto event = coord::Event::parse(line);
    if (!event || !filter.admits(*event)) continue;
    merged.append(line).append("\n");
    if (visit) visit(*event);
  }
  return merged;
}

bool CommitFilter::admits(const coord::Event& event) {
  const auto is_new = [](uint64_t& newest, uint64_t number) {
    return number > std::exchange(newest, std::max(newest, number));
  };
  if (const auto* commit = event.as<event::Committed>()) return is_new(newest_, commit->step);
  if (const auto* message = event.as<event::Message>())
    return is_new(newest_message_, message->number);
  // It comes just before the `committed` of its step.
  if (const auto* trial = event.as<event::Trial>()) return trial->step > newest_;
  return true;
}

bool CommitThinner::keeps(const coord::Event& event) {
  constexpr uint64_t kAllKeptUpTo = 10'000;
  constexpr uint64_t kSpacing = 2000;
  follows_trial_ |= event.is<event::Trial>();
  const auto* commit = event.as<event::Committed>();
  if (commit == nullptr) return true;
  // The commit after a trial's event may have that trial's last metrics.
  if (std::exchange(follows_trial_, false) || !commit->left_out.empty()) return true;
  // Counted apart, so that skipped steps do not crowd out those that were written.
  uint64_t& next = commit->bytes ? next_written_ : next_skipped_;
  if (commit->step > kAllKeptUpTo && commit->step < next) return false;
  next = commit->step + commit->step / kSpacing;
  return true;
}

}  // namespace bsp::runtime
