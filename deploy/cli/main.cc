#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <sstream>

#include "deploy/cli/commands.h"
#include "deploy/cli/help.h"
#include "deploy/console/screen.h"
#include "deploy/process/child.h"

namespace bsp::deploy {
namespace {

#ifdef __x86_64__
constexpr bool kLibmChooses = true;
#else
constexpr bool kLibmChooses = false;
#endif

constexpr char kVariable[] = "GLIBC_TUNABLES";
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

// glibc's exp, log, pow and cos round differently on processors with and without fused
// multiply-add, and it chooses as a program is loaded. Unless it has been told to choose the code
// that every processor can run, this tells it, and starts the command again in the same process.
void use_same_math_everywhere(char** argv) {
  if (!kLibmChooses) return;
  const char* given = std::getenv(kVariable);
  const std::string tunables = given != nullptr ? given : "";
  if (tunables.ends_with(kNoFma)) return;
  setenv(kVariable, with_fma_off(tunables).c_str(), /*replace=*/1);
  const std::string program = Program::current().command(argv[1]).program;
  execv(program.c_str(), argv);
  io::throw_errno("run", program);
}

bool runs_app_code(const std::string& word) {
  return word == "master" || word == "worker" || word == "slot" || word == "debug";
}

Outcome run_safely(int argc, char** argv) {
  const std::string word = argv[1];
  try {
    if (runs_app_code(word)) use_same_math_everywhere(argv);
    if (word == "--version") return {Status::kDone, "bsp-run " BSP_VERSION "\n"};
    if (word == "--help" || word == "-h") return {Status::kDone, overview()};
    return run_command(word, {argv + 2, argv + argc});
  } catch (const OptionTable& table) {
    return {Status::kDone, help_of(word, table)};
  } catch (const std::invalid_argument& error) {
    return {Status::kBadInput, error.what()};
  } catch (...) {
    return Outcome::of(to_error(std::current_exception()));
  }
}

// A summary or a cause may quote the input or the app.
std::string printable_lines(const std::string& text, int fd) {
  std::istringstream lines(text);
  Lines plain;
  for (std::string line; std::getline(lines, line);) plain.push_back({line});
  return render(plain, fd);
}

// A leader has two sockets for each worker.
void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace
}  // namespace bsp::deploy

int main(int argc, char** argv) {
  using bsp::Status;
  if (argc < 2) {
    std::fputs(bsp::deploy::overview().c_str(), stderr);
    return static_cast<int>(Status::kBadInput);
  }
  // A closed peer and a file past its size limit are errors to report, not reasons to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // If our parent has ignored it, the exit statuses of our children would be lost.
  std::signal(SIGCHLD, SIG_DFL);
  bsp::deploy::allow_many_descriptors();
  const auto [status, message, culprit, failure] = bsp::deploy::run_safely(argc, argv);
  if (status == Status::kDone) {
    const bool is_job = bsp::deploy::subcommand_named(argv[1]) == nullptr;
    std::fputs((is_job ? bsp::deploy::printable_lines(message, STDOUT_FILENO) : message).c_str(),
               stdout);
  } else {
    std::fputs(bsp::deploy::printable_lines("bsp-run: " + message, STDERR_FILENO).c_str(), stderr);
  }
  return static_cast<int>(status);
}
