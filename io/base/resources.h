#pragma once

#include <cstdint>
#include <string>

namespace bsp::io {

// What this process may use: the machine's, or less where its control groups say so.
// `root` is where /proc and /sys are.
uint32_t usable_cores(const std::string& root = "");
uint64_t usable_memory(const std::string& root = "");

}  // namespace bsp::io
