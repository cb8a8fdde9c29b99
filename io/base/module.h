// The parts of bsp-run that are loaded only when they are needed, from lib/bsp.
#pragma once

#include <dlfcn.h>
#include <fmt/core.h>

#include "io/base/error.h"
#include "io/base/installation.h"

namespace bsp::io {

// Throws an Error that says "cannot PURPOSE".
template <class Function>
Function* module_entry(const char* module, const char* entry, const char* purpose) {
  const std::string path = fmt::format("{}/lib/bsp/{}.so", installation_folder(), module);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    throw Error(Status::kUnavailable, fmt::format("cannot {}: {}", purpose, dlerror()));
  return reinterpret_cast<Function*>(dlsym(library, entry));
}

}  // namespace bsp::io
