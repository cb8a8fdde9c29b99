// Numbers and events as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace bsp::watch {

// "0.25 ms", "4.2 s", "3 min 20 s", "2 h 5 min".
std::string time_text(double seconds);
// "512 B", "1.5 MiB".
std::string size_text(uint64_t bytes);
// "0.25", "4.2", "1200".
std::string round_text(double number);
// "12000", "0.4312877".
std::string metric_text(double value);
std::string percent_text(double part, double whole);
// "1 failover", "2 failovers".
std::string count_text(uint64_t count, std::string_view noun);
// With a space for each control character, also for those that set the direction of writing, so
// that users' text cannot steer a terminal.
std::string printable(std::string_view text);
// For a terminal that orders right-to-left text: a left-to-right mark after each phrase of it, so
// that the numbers and cells that follow keep their places.
std::string left_to_right(std::string_view text);
// An event's line as "leased pid=12 partitions=0-3 reason="worker 12 joined"".
std::string event_text(std::string_view line);

// A line for each row, with the cells in columns. No row is longer than the first. A column is
// aligned on the left, unless `is_on_right` has true for it.
std::vector<std::string> in_columns(const std::vector<std::vector<std::string>>& rows,
                                    std::vector<bool> is_on_right = {});

}  // namespace bsp::watch
