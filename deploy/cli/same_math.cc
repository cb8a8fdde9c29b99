#include "deploy/cli/same_math.h"

#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <string>

#include "deploy/backends/local/commands.h"
#include "io/base/descriptor.h"

namespace bsp::deploy {
namespace {

#ifdef __x86_64__
constexpr bool kLibmChooses = true;
#else
constexpr bool kLibmChooses = false;
#endif

constexpr char kTunables[] = "GLIBC_TUNABLES";
constexpr std::string_view kFeatures = "glibc.cpu.hwcaps=";
constexpr std::string_view kNoFma = "-FMA,-FMA4";

// Only the last setting of a tunable counts, so ours repeats the user's.
std::string with_fma_off(const std::string& tunables) {
  std::string features(kFeatures);
  std::istringstream settings(tunables);
  for (std::string setting; std::getline(settings, setting, ':');) {
    if (setting.starts_with(kFeatures)) features = setting + ",";
  }
  return tunables + (tunables.empty() ? "" : ":") + features.append(kNoFma);
}

}  // namespace

void use_same_math_everywhere(char** argv) {
  if (!kLibmChooses) return;
  const char* given = std::getenv(kTunables);
  const std::string tunables = given != nullptr ? given : "";
  if (tunables.ends_with(kNoFma)) return;
  setenv(kTunables, with_fma_off(tunables).c_str(), /*replace=*/1);
  const std::string program = own_command(argv[1]).program;
  execv(program.c_str(), argv);
  io::throw_errno("run", program);
}

}  // namespace bsp::deploy
