#include "runtime/telemetry/event_lines.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>
#include <unordered_set>

#include "io/storage/location.h"
#include "runtime/telemetry/report_page.h"

namespace bsp::runtime {
namespace {

using Json = nlohmann::ordered_json;

constexpr char kSegmentPrefix[] = "events-";

template <class T>
Json json_of(const T& value) {
  return value;
}

template <class T>
Json json_of(const std::vector<std::pair<std::string, T>>& pairs) {
  Json object = Json::object();
  for (const auto& [name, value] : pairs) object[name] = value;
  return object;
}

Json with_fields(Json object, const coord::Event& event);

Json json_of(const coord::Event::Rows& rows) {
  Json list = Json::array();
  for (const coord::Event& row : rows) list.push_back(with_fields(Json::object(), row));
  return list;
}

Json with_fields(Json object, const coord::Event& event) {
  for (const auto& [key, value] : event.fields)
    object[key] = std::visit([](const auto& held) { return json_of(held); }, value);
  return object;
}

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

std::string event_line(const coord::Event& event) {
  const Json line = with_fields({{"time", unix_seconds()}, {"event", event.name}}, event);
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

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

coord::Event finished_event(Status status) {
  return coord::Event("finished")
      .with("outcome", outcome_name(status))
      .with("status", static_cast<int>(status));
}

bool is_worth_keeping(std::string_view event_name) {
  return event_name != "progress" && event_name != "audit" && event_name != "exiting" &&
         event_name != "over" && event_name != "spans" && event_name != "following";
}

std::string segment_path(const std::string& work_folder, const std::string& writer) {
  return work_folder + "/" + kSegmentPrefix + writer + ".jsonl";
}

std::string merge_segments(io::Storage& storage, const std::string& work_folder,
                           const std::string& more, ReportPage* page) {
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
    const auto event = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!event.is_object() || !filter.admits(event)) continue;
    merged.append(line).append("\n");
    if (page != nullptr) page->add(event);
  }
  return merged;
}

bool CommitFilter::admits(const nlohmann::json& event) {
  const std::string name = event.value("event", "");
  if (name == "message") {
    const auto number = event.value<uint64_t>("number", 0);
    return number > std::exchange(newest_message_, std::max(newest_message_, number));
  }
  const auto step = event.value<uint64_t>("step", 0);
  // It comes just before the `committed` of its step.
  if (name == "trial") return step > newest_;
  if (name != "committed") return true;
  return step > std::exchange(newest_, std::max(newest_, step));
}

}  // namespace bsp::runtime
