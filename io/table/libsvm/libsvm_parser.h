#pragma once

#include "io/table/plan/parser.h"

namespace bsp::io {

std::unique_ptr<Parser> make_libsvm_parser(const ParserSetup& setup);

}  // namespace bsp::io
