
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include "deploy/cli/app_template.h"
#include "deploy/cli/commands.h"
#include "deploy/cli/project_template.h"
#include "deploy/cli/test_template.h"
#include "deploy/process/shell.h"
#include "io/base/error.h"
#include "io/base/installation.h"
#include "io/storage/storage.h"

namespace bsp::deploy {
namespace {

constexpr size_t kLongestName = 64;
// The targets that CMake, Make or Ninja keep for themselves, and our own package.
constexpr std::array kTakenNames{"ALL_BUILD",   "INSTALL",
                                 "Makefile",    "PACKAGE",
                                 "RUN_TESTS",   "ZERO_CHECK",
                                 "CMakeFiles",  "Testing",
                                 "all",         "bsp",
                                 "clean",       "cmake_check_build_system",
                                 "cmake_force", "default_target",
                                 "depend",      "edit_cache",
                                 "help",        "install",
                                 "package",     "package_source",
                                 "preinstall",  "rebuild_cache",
                                 "test"};

// The name goes into CMake, C++ and file names as it is.
void check_name(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; };
  if (name.empty() || name.size() > kLongestName || !std::ranges::all_of(name, is_plain) ||
      name.starts_with('-')) {
    refuse("'{}' cannot name an app: use up to {} ASCII letters, digits, _ and -", name,
           kLongestName);
  }
  if (std::ranges::find(kTakenNames, name) != kTakenNames.end() || name.starts_with("bsp_")) {
    refuse("'{0}' cannot name an app, since the build uses it: try my_{0}", name);
  }
}

std::string fill(std::string text, const std::string& name) {
  constexpr std::string_view kBlank = "%NAME%";
  for (size_t at = 0; (at = text.find(kBlank, at)) != std::string::npos;)
    text.replace(at, kBlank.size(), name);
  return text;
}

}  // namespace

Outcome new_app(const Arguments& arguments) {
  std::string folder = parse_operands("new", arguments, 1, 1)[0];
  while (folder.ends_with('/')) folder.pop_back();
  const std::string name = std::filesystem::path(folder).filename();
  check_name(name);

  io::Storage& storage = io::local_storage();
  const std::string path = std::filesystem::absolute(folder);
  if (const auto found = storage.stat(path);
      found && (!found->is_folder || !storage.list(path).empty()))
    refuse("{} exists already: choose another name", folder);
  storage.make_folders(path);
  storage.write_all(path + "/CMakeLists.txt", fill(kProjectTemplate, name));
  storage.write_all(fmt::format("{}/{}.cc", path, name), fill(kAppTemplate, name));
  storage.write_all(fmt::format("{}/{}_test.cc", path, name), fill(kTestTemplate, name));
  return {Status::kDone,
          fmt::format("Wrote an app, its test and a CMakeLists.txt. To build, test and run it:\n"
                      "  cd {}\n"
                      "  cmake -B build -DCMAKE_PREFIX_PATH={}\n"
                      "  cmake --build build && ctest --test-dir build\n"
                      "  {} build/lib{}.so --input data.csv --output out\n",
                      shell_word(folder), shell_word(io::installation_folder()),
                      shell_word(Program::current().path), name)};
}

}  // namespace bsp::deploy
