#include "deploy/backends/pool/slot_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "coordinator/control/publishing.h"
#include "deploy/backends/cluster/shared_files.h"
#include "deploy/job/apps.h"
#include "deploy/process/program.h"
#include "io/base/checksum.h"
#include "io/storage/location.h"
#include "runtime/output/output_folder.h"
#include "runtime/process/event_log.h"

namespace bsp::deploy::pool {
namespace {

// By then, the job that took the last ones has started and no longer needs the cores.
constexpr Duration kRefillDelay = 200ms;
constexpr Duration kRetryDelay = 5s;

[[noreturn]] void refuse_job(const std::string& cause) {
  throw Error(Status::kBadInput, "it " + cause);
}

// Otherwise it would leave its part files where nobody looks.
void check_folders(const proto::Spec& spec) {
  io::Storage& storage = io::any_storage();
  for (const std::string& folder : {coord::work_folder(spec), spec.checkpoints()}) {
    if (!io::is_url(folder) && faccessat(AT_FDCWD, folder.c_str(), W_OK | X_OK, AT_EACCESS) != 0 &&
        errno != ENOENT) {
      refuse_job(
          fmt::format("cannot write to {}: {}; give the agents' group the folder above "
                      "--output, with `chmod g+ws`",
                      folder, std::strerror(errno)));
    }
    if (storage.stat(folder)) continue;
    // The folders go once the output is there.
    const auto success = storage.read_all(spec.output() + "/" + coord::kSuccessFile);
    const auto manifest = runtime::Manifest::from_json(success.value_or(""));
    if (manifest && manifest->run == spec.run()) return;
    refuse_job(
        fmt::format("does not see {}, which the launcher has made; --output and --checkpoints "
                    "must be storage that all processes share",
                    folder));
  }
}

std::string fetch_plugin(const wire::WorkerSetup& setup, proto::Spec& spec) {
  check_folders(spec);
  if (setup.bundled_app().empty()) return kLibraryPath;
  for (proto::JobParameters::Flag& flag : *spec.mutable_parameters()->mutable_flags()) {
    if (setup.has_library() && flag.name() == "plugin") flag.set_value(kLibraryPath);
  }
  const std::string path = bundled_app(setup.bundled_app());
  if (io::checksum(io::local_storage().read_all(path).value_or("")) !=
      spec.parameters().plugin_checksum())
    refuse_job("has another build of bsp-run than the launcher");
  return path;
}

[[noreturn]] void become_worker() {
  auto setup =
      coord::parse<wire::WorkerSetup>(io::local_storage().read_all("/proc/self/fd/0").value_or(""));
  std::ignore = std::freopen("/dev/null", "r", stdin);
  for (const wire::WorkerSetup::Variable& variable : setup.environment())
    setenv(variable.name().c_str(), variable.value().c_str(), /*replace=*/1);
  umask(setup.umask());
  if (setup.has_library()) {
    hold_library(setup.library());
    std::string().swap(*setup.mutable_library());
  }
  const io::Descriptor secret = memory_file(setup.secret());
  runtime::run_process(
      {.zk = setup.zk(),
       .job = setup.job(),
       .run = setup.run(),
       .secret_file = secret.path(),
       .host = setup.address(),
       .first_port = static_cast<uint16_t>(setup.first_port()),
       .last_port = static_cast<uint16_t>(setup.last_port()),
       .threads = setup.threads(),
       .memory = setup.memory(),
       .scratch = setup.scratch(),
       .launcher_socket = Child::kSocket,
       .log_descriptor = Child::kLog,
       .fetch_plugin = [&](proto::Spec& spec) { return fetch_plugin(setup, spec); }});
}

}  // namespace

SlotProcess::SlotProcess(io::UvLoop& loop, Child::Handlers handlers)
    : handlers_(std::move(handlers)), input_(memory_file("")) {
  const auto pass_to = [](const std::function<void(std::string_view)>& handler) {
    return [&handler](std::string_view bytes) {
      if (handler) handler(bytes);
    };
  };
  const auto exited = [this](int status) { std::exchange(handlers_.exited, nullptr)(status); };
  // The setup holds the job's secret, so it is on no command line and no disk.
  Command command = Program::current().command("slot");
  command.input = input_.path();
  child_ = std::make_unique<Child>(
      loop, command,
      Child::Handlers{pass_to(handlers_.received), exited, pass_to(handlers_.printed),
                      pass_to(handlers_.logged)});
}

void SlotProcess::assign(const wire::WorkerSetup& setup, Child::Handlers handlers) {
  std::exchange(input_, {}).write(setup.SerializeAsString());
  handlers_ = std::move(handlers);
  child_->send_byte();
}

SpareProcesses::SpareProcesses(io::UvLoop& loop, uint32_t count)
    : loop_(loop), count_(count), refill_(loop.timer([this] { refill(); })) {
  refill();
}

std::unique_ptr<SlotProcess> SpareProcesses::take() {
  refill_->start(kRefillDelay);
  if (ready_.empty()) return std::make_unique<SlotProcess>(loop_, Child::Handlers());
  auto spare = std::move(ready_.front());
  ready_.pop_front();
  return spare;
}

void SpareProcesses::refill() {
  while (ready_.size() < count_) {
    const auto place = ready_.emplace(ready_.end());
    const auto drop = [this, place](int) {
      ready_.erase(place);
      refill_->start(kRetryDelay);
    };
    try {
      *place = std::make_unique<SlotProcess>(loop_, Child::Handlers{.exited = drop});
    } catch (const Error&) {
      // The job that needs a process will meet the same error, and be told.
      return drop(0);
    }
  }
}

void run_slot() {
  // When memory runs out, the system is to take a worker and not the agent.
  std::ofstream("/proc/self/oom_score_adj") << 500;
  if (char byte = 0; ::read(Child::kSocket, &byte, 1) != 1)
    throw Error(Status::kBadInput, "only `bsp-run pool` starts this command");
  try {
    become_worker();
  } catch (const Error& error) {
    runtime::EventLog(Child::kSocket)
        .emit(event::Exiting{error.what(), error.status(), error.kind()});
    _exit(static_cast<int>(error.status()));
  }
}

}  // namespace bsp::deploy::pool
