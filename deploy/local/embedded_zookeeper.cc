#include "deploy/local/embedded_zookeeper.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <map>

#include "io/error.h"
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

std::string find_classpath() {
  if (const char* given = std::getenv("BSP_ZOOKEEPER_CLASSPATH")) return given;
  if (!io::local_storage().stat(kDebianServer)) {
    throw Error(Status::kSurroundings,
                fmt::format("there is no ZooKeeper server here: {}", kInstallAdvice));
  }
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
                        "-XX:CompileThresholdScaling=2", "-XX:-UsePerfData",
                        "-XX:+ExitOnOutOfMemoryError", "-Djava.net.preferIPv4Stack=true",
                        "-Dzookeeper.jmx.log4j.disable=true",
                        "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", classpath_,
                        "org.apache.zookeeper.server.ZooKeeperServerMain", "./zoo.cfg"},
          .folder = folder_,
          .log = folder_ + "/log"};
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
  return fmt::format("see {}/log, or {}", folder_, kInstallAdvice);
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

}  // namespace bsp::deploy
