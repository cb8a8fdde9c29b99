#include "io/checksum.h"

#include <xxhash.h>

namespace bsp::io {

uint64_t checksum(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace bsp::io
