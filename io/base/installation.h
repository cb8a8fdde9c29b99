// Where this copy of bsp-run is, so that it finds its apps and modules wherever it was moved.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <fmt/core.h>
#include <filesystem>
#include <string>
#include "io/base/error.h"

namespace bsp::io {

// The tarball's bin/bsp-run is a script that has the loader in lib/carried/system run the program.
inline bool is_run_by_loader() { return getauxval(AT_BASE) == 0; }

// The build folder or the installation, with bin/ and lib/.
inline const std::string& installation_folder() {
  static const std::string tree = []() -> std::string {
    static const char anchor = 0;
    Dl_info symbol{};
    link_map* object = nullptr;
    dladdr1(&anchor, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
    // Only a library has a name: this is then lib/libbsp_driver.so, in another project's program.
    if (object->l_name[0] != '\0')
      return std::filesystem::canonical(object->l_name).parent_path().parent_path();
    const auto above = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
    return is_run_by_loader() ? above.parent_path().parent_path() : above;
  }();
  return tree;
}

// A function of a module: a part of bsp-run in lib/bsp that is loaded only when it is needed.
// Throws an Error that says "cannot PURPOSE".
template <class Function>
Function* module_entry(const char* module, const char* entry, const char* purpose) {
  const std::string path = fmt::format("{}/lib/bsp/{}.so", installation_folder(), module);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Error(Status::kUnavailable, "cannot {}: {}", purpose, dlerror());
  return reinterpret_cast<Function*>(dlsym(library, entry));
}

}  // namespace bsp::io
