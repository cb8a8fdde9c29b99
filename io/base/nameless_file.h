#pragma once

#include <string>

#include "io/base/descriptor.h"

namespace bsp::io {

// A new file in `folder`, open for reading and writing, that is gone once it is closed and
// unmapped.
Descriptor make_nameless_file(const std::string& folder);

}  // namespace bsp::io
