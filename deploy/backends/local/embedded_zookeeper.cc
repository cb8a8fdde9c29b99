#include "deploy/backends/local/embedded_zookeeper.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <map>
#include <sstream>

#include "deploy/job/job_folder.h"
#include "io/base/error.h"
#include "io/storage/storage.h"

namespace bsp::deploy {
namespace {

constexpr char kDebianServer[] = "/usr/share/java/zookeeper.jar";
constexpr char kDebianLogger[] = "/usr/share/java/slf4j-simple.jar";
constexpr char kInstallAdvice[] =
    "install libzookeeper-java and default-jre-headless, set BSP_ZOOKEEPER_CLASSPATH, or pass --zk";
constexpr char kData[] = "/data/version-2";
// The newest may be half written.
constexpr size_t kSnapshotsKept = 3;
constexpr rlim_t kAddressSpace = rlim_t{1} << 30;  // Enough for the server.

std::string find_classpath() {
  if (const char* given = std::getenv("BSP_ZOOKEEPER_CLASSPATH")) return given;
  if (!io::local_storage().stat(kDebianServer))
    throw Error(Status::kUnavailable, "there is no ZooKeeper server here: {}", kInstallAdvice);
  return fmt::format("{}:{}", kDebianServer, kDebianLogger);
}

// Files named PREFIX and a transaction id in hexadecimal, by that id.
std::map<uint64_t, std::string> files_by_transaction(const std::string& folder,
                                                     const std::string& prefix) {
  std::map<uint64_t, std::string> files;
  for (const io::FileInfo& file : io::local_storage().list(folder)) {
    if (!file.name.starts_with(prefix)) continue;
    files[std::strtoull(file.name.c_str() + prefix.size(), nullptr, 16)] = folder + "/" + file.name;
  }
  return files;
}

std::string first_lines(const std::string& log) {
  constexpr int kLines = 2;
  std::istringstream in(log);
  std::string lines;
  int taken = 0;
  for (std::string line; taken < kLines && std::getline(in, line);) {
    line.erase(0, line.find_first_not_of("# \t"));
    if (!line.empty()) lines += (taken++ == 0 ? "" : " ") + line;
  }
  return lines;
}

}  // namespace

EmbeddedZooKeeper::EmbeddedZooKeeper(std::string folder)
    : folder_(std::move(folder)),
      classpath_(find_classpath()),
      reservation_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "a port") {
  sockaddr_in bound{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof bound;
  const int yes = 1;
  if (bind(reservation_.fd(), reinterpret_cast<sockaddr*>(&bound), size) != 0 ||
      setsockopt(reservation_.fd(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      getsockname(reservation_.fd(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
    io::throw_errno("reserve a port on", "127.0.0.1");
  }
  port_ = ntohs(bound.sin_port);
  io::local_storage().make_folders(folder_ + kData);
  io::local_storage()
      .create(folder_ + "/zoo.cfg")
      ->append(fmt::format(
          "dataDir=./data\n"
          "clientPortAddress=127.0.0.1\n"
          "clientPort={}\n"
          "maxClientCnxns=0\n"
          "tickTime=2000\n"
          "minSessionTimeout=10000\n"
          "admin.enableServer=false\n"
          "metricsProvider.className=org.apache.zookeeper.metrics.impl.NullMetricsProvider\n"
          "digest.enabled=false\n"
          "preAllocSize=1024\n"
          "snapCount=20000\n"
          "snapSizeLimitInKb=32768\n",
          port_));
}

std::string EmbeddedZooKeeper::address() const { return fmt::format("127.0.0.1:{}", port_); }

Command EmbeddedZooKeeper::command() const {
  const char* java_home = std::getenv("JAVA_HOME");
  const std::string java = java_home != nullptr ? std::string(java_home) + "/bin/java" : "java";
  return {.program = java,
          .arguments = {java, "-Xms16m", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
                        "-XX:CompileThresholdScaling=2",
                        // By default it reserves gigabytes of addresses, which `ulimit -v` counts.
                        "-XX:CompressedClassSpaceSize=64m", "-XX:ReservedCodeCacheSize=32m",
                        "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError",
                        "-Djava.net.preferIPv4Stack=true", "-Dzookeeper.jmx.log4j.disable=true",
                        "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", classpath_,
                        "org.apache.zookeeper.server.ZooKeeperServerMain", "./zoo.cfg"},
          .environment = {"MALLOC_ARENA_MAX=1"},
          .folder = folder_,
          .log = folder_ + "/log",
          // They are meant for the user's own programs, and may clash with the options above.
          .withheld = {"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"}};
}

// The first thing that it does with its database is to write a snapshot.
coord::Task<> EmbeddedZooKeeper::await_database(io::UvLoop& loop, Duration limit) const {
  coord::Signal written(loop);
  const io::UvHandle<uv_fs_event_t> changes(&written);
  uv_fs_event_init(loop.uv(), changes.get());
  const uv_fs_event_cb on_change = [](uv_fs_event_t* handle, const char*, int, int) {
    static_cast<coord::Signal*>(handle->data)->notify();
  };
  if (uv_fs_event_start(changes.get(), on_change, (folder_ + kData).c_str(), 0) != 0) co_return;
  co_await written.wait_for(limit);
}

std::string EmbeddedZooKeeper::advice() const {
  const std::string said = first_lines(io::local_storage().read_all(folder_ + "/log").value_or(""));
  if (said.empty()) return kInstallAdvice;
  std::string text = fmt::format("Java said \"{}\" (see {}/log); ", said, folder_);
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < kAddressSpace)
    text += fmt::format("raise `ulimit -v` to {}, ", kAddressSpace >> 10);
  return text + "check JAVA_HOME and BSP_ZOOKEEPER_CLASSPATH, or pass --zk";
}

void EmbeddedZooKeeper::purge() const {
  const std::string data = folder_ + kData;
  auto snapshots = files_by_transaction(data, "snapshot.");
  if (snapshots.size() <= kSnapshotsKept) return;
  while (snapshots.size() > kSnapshotsKept)
    io::local_storage().remove(snapshots.extract(snapshots.begin()).mapped());
  // A log is named after its first transaction, so the last one that starts before a snapshot runs
  // past it.
  auto logs = files_by_transaction(data, "log.");
  while (logs.size() > 1 && std::next(logs.begin())->first <= snapshots.begin()->first) {
    io::local_storage().remove(logs.extract(logs.begin()).mapped());
  }
}

std::optional<EmbeddedZooKeeper> embed_if_needed(const JobFolder& folder) {
  if (!folder.has(JobFolder::kEmbedded)) return std::nullopt;
  EmbeddedZooKeeper server(folder.path(JobFolder::kEmbedded));
  folder.write(JobFolder::kEnsemble, server.address());
  return server;
}

}  // namespace bsp::deploy
