// A plugin as a later release would build it.
#include "bsp/detail/app.h"

extern "C" [[gnu::visibility("default")]] const int bsp_plugin_abi = bsp::detail::kAbi + 1;
