#pragma once

#include <cstdint>
#include <string_view>

namespace bsp::io {

// XXH3: it finds damage, and is no defence against a forger.
uint64_t checksum(std::string_view bytes, uint64_t seed = 0);

}  // namespace bsp::io
