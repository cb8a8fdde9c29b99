#include "io/error.h"

#include <cstdio>
#include <cstdlib>

namespace bsp {

void invariant_broken(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "bsp-run: internal error at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace bsp
