#include "runtime/plugin/app_source.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "bsp/detail/app.h"
#include "bsp/detail/libraries.h"
#include "io/base/checksum.h"
#include "io/base/error.h"
#include "io/storage/storage.h"

namespace bsp::runtime {
namespace {

[[noreturn]] void refuse_plugin(const std::string& path, std::string_view cause) {
  refuse("cannot load {}: {}", path, cause);
}

constexpr char kRebuild[] = "rebuild it against this bsp-run's own files, with find_package(bsp)";

// The loader's message names the library or the symbol.
std::string explain_loader_error(const std::string& said) {
  if (said.find("version `") == std::string::npos) return said;
  return fmt::format(
      "{}; it was built on a newer system than bsp-run: build it in the `plugins` stage of "
      "bsp-run's Dockerfile",
      said);
}

void check_abi(const std::string& path, void* library) {
  const auto* abi = static_cast<const int*>(dlsym(library, "bsp_plugin_abi"));
  if (abi == nullptr) refuse_plugin(path, "it holds no app; end its source with BSP_APP(...)");
  if (*abi != detail::kAbi) {
    refuse_plugin(path, fmt::format("it was built for plugin ABI {}, but bsp-run needs {}; {}",
                                    *abi, detail::kAbi, kRebuild));
  }
  const auto* libraries = static_cast<const char*>(dlsym(library, "bsp_plugin_libraries"));
  if (libraries == nullptr || std::string_view(libraries) != BSP_LIBRARIES) {
    refuse_plugin(path, fmt::format("it was built with {}, but bsp-run needs {}; {}",
                                    libraries != nullptr ? libraries : "other headers",
                                    BSP_LIBRARIES, kRebuild));
  }
}

// A library that was built with BSP_APP. It is never unloaded.
class SharedLibrary final : public AppSource {
 public:
  SharedLibrary(const std::string& path, const std::string& name) : path_(path) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
      std::string said = dlerror();
      if (said.starts_with(path)) said.replace(0, path.size(), name);
      refuse_plugin(name, explain_loader_error(said));
    }
    check_abi(name, library);
    create_ = reinterpret_cast<detail::App* (*)()>(dlsym(library, "bsp_plugin_create"));
    checksum_ = io::checksum(io::local_storage().read_all(path).value_or(""));
  }

  std::unique_ptr<detail::App> make_app() const override {
    return std::unique_ptr<detail::App>(create_());
  }
  std::string path() const override { return path_; }
  uint64_t checksum() const override { return checksum_; }

 private:
  std::string path_;
  detail::App* (*create_)();
  uint64_t checksum_;
};

}  // namespace

std::shared_ptr<const AppSource> open_app_source(const std::string& path, const std::string& name) {
  return std::make_shared<SharedLibrary>(path, name.empty() ? path : name);
}

bool has_app_source_extension(const std::string& path) { return path.ends_with(".so"); }

std::map<std::string, std::string> list_app_sources(const std::string& folder) {
  std::map<std::string, std::string> paths;
  for (const io::FileInfo& file : io::local_storage().list(folder)) {
    if (file.name.starts_with("lib") && file.name.ends_with(".so"))
      paths[file.name.substr(3, file.name.size() - 6)] = folder + "/" + file.name;
  }
  return paths;
}

}  // namespace bsp::runtime
