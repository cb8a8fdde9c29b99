// The values of options. Each throws std::invalid_argument with what is wrong.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "io/base/loop.h"

namespace bsp::deploy {

uint64_t parse_count(std::string_view text, uint64_t least, uint64_t most);
uint64_t parse_size(std::string_view text, uint64_t least);
// Seconds, or a number with ms, s, m, h or d.
Duration parse_time(std::string_view text, Duration least);
// Above 0, up to 1.
double parse_ratio(std::string_view text);
std::pair<uint16_t, uint16_t> parse_ports(std::string_view text);
// PORT, HOST:PORT or [IPV6]:PORT. The host is empty if there is none.
std::pair<std::string, uint16_t> parse_host_and_port(std::string_view text);
std::string_view parse_choice(std::string_view text,
                              std::initializer_list<std::string_view> choices);
// Absolute, with one spelling for each place.
std::string parse_path(std::string_view text);
// Such a path, or a URL.
std::string parse_location(std::string_view text);

}  // namespace bsp::deploy
