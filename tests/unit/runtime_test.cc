#include <gtest/gtest.h>

#include "bsp/random.h"
#include "coordinator/control/stored.h"
#include "deploy/job/option_values.h"
#include "io/base/error.h"
#include "io/base/resources.h"
#include "io/base/spill.h"
#include "io/base/temporary_folder.h"
#include "io/base/watchdog.h"
#include "runtime/output/output_folder.h"
#include "runtime/process/event_log.h"
#include "runtime/process/process.h"
#include "tests/sim/disk_model.h"

namespace bsp {
namespace {

TEST(EventLog, StoresWhatAMasterSaidBeforeItsSegmentWasOpen) {
  const io::TemporaryFolder folder;
  const std::string path = folder.path() + "/events.jsonl";
  runtime::EventLog log(/*launcher_socket=*/-1);
  log.await_segment();
  log.emit(event::Leader{});
  log.open_segment(io::local_storage(), path);
  log.emit(event::Joined{});
  const std::string stored = io::local_storage().read_all(path).value_or("");
  EXPECT_EQ(std::ranges::count(stored, '\n'), 2);
  EXPECT_LT(stored.find("leader"), stored.find("joined"));
}

TEST(SpillList, KeepsWhatFitsInMemoryAndTheRestOnDiskWithoutAName) {
  const io::TemporaryFolder scratch;
  io::SpillList list(/*keys=*/5, /*budget=*/2500, scratch.path());
  for (int round = 0; round < 2; ++round) {
    list.clear();
    EXPECT_FALSE(list.get(0));
    for (const int key : {3, 0, 2, 1})
      list.put(key, std::string(1000, static_cast<char>('a' + key + round)));
    for (const int key : {0, 1, 2, 3})
      EXPECT_EQ(list.get(key), std::string(1000, static_cast<char>('a' + key + round)));
    EXPECT_FALSE(list.get(4));
    EXPECT_EQ(list.take_bytes_spilled(), 2000);
  }
  EXPECT_TRUE(io::local_storage().list(scratch.path()).empty());
}

TEST(SpillFile, ReusesWhatIsReleasedAndKeepsTheRest) {
  const io::TemporaryFolder scratch;
  io::SpillFile file(scratch.path());
  std::vector<std::pair<io::SpillFile::Extent, std::string>> held(20);
  std::string buffer;
  for (uint64_t round = 0; round < 5000; ++round) {
    Random random(1, round, 0);
    auto& [extent, bytes] = held[random.below(held.size())];
    if (!bytes.empty()) {
      ASSERT_EQ(file.read(extent, buffer), bytes);
      file.release(extent);
    }
    bytes.assign(1 + random.below(6000), static_cast<char>('a' + round % 26));
    extent = file.append(bytes);
    ASSERT_LT(extent.offset, held.size() * 2 * 6000);
  }
}

TEST(Watchdog, CountsOnlyTheTimeInWhichItRuns) {
  for (const bool paused : {false, true}) {
    sim::World world(1, false);
    const auto loop = std::make_shared<sim::SimLoop>(world, std::make_shared<sim::Life>());
    Time barked{};
    io::Watchdog watchdog(*loop, 1s, [&] { barked = world.now(); });
    world.after(600ms, [&] { watchdog.feed(); });
    if (paused) world.after(700ms, [&] { loop->pause(); });
    if (paused) world.after(10s, [&] { loop->resume(); });
    while (world.step()) {
    }
    EXPECT_NEAR(to_seconds(barked), paused ? 11 : 1.6, 0.01);
  }
}

std::string mutated(std::string bytes, Random& random) {
  for (uint64_t n = 1 + random.below(3); n > 0; --n)
    bytes[random.below(bytes.size())] = static_cast<char>(random.below(256));
  if (random.below(4) == 0) bytes.resize(random.below(bytes.size()));
  return bytes;
}

// Under the sanitizers, this and the next are the fuzz tests of the stored manifests.
TEST(Blob, AMutatedOneGivesTheRightBytesOrNone) {
  sim::DiskModel disk;
  const auto storage = disk.attach(std::make_shared<sim::Life>());
  for (const size_t size : {size_t{30}, coord::kChunkBytes + 1}) {
    const std::string body(size, 'b');
    const std::string record =
        coord::store_blob(*storage, "", "file", "head", body).SerializeAsString();
    Random random(size, 0, 0);
    for (int turn = 0; turn < 20000; ++turn) {
      const auto contents =
          coord::load_blob(*storage, "", coord::parse<proto::Blob>(mutated(record, random)));
      if (contents) {
        ASSERT_TRUE(contents->head == "head" && *contents->body == body) << turn;
      }
    }
  }
}

TEST(Manifest, AMutatedOneIsReadOrCalledForeign) {
  const std::string text = runtime::Manifest{"print", "run", {{"result.json", 12}}}.to_json();
  EXPECT_EQ(runtime::Manifest::from_json(text).value().sizes.at("result.json"), 12);
  Random random(3, 0, 0);
  int foreign = 0;
  for (int turn = 0; turn < 20000; ++turn) {
    try {
      foreign += runtime::Manifest::from_json(mutated(text, random)) ? 0 : 1;
    } catch (const Error& error) {
      ASSERT_NE(std::string(error.what()).find("use a newer bsp-run"), std::string::npos);
    }
  }
  EXPECT_GT(foreign, 15000);
}

TEST(Resources, FollowTheTightestControlGroupOfEitherVersion) {
  const std::vector<std::map<std::string, std::string>> machines{
      {{"/proc/self/cgroup", "0::/pod/box\n"},
       {"/sys/fs/cgroup/pod/memory.max", "1048576\n"},
       {"/sys/fs/cgroup/pod/box/memory.max", "max\n"},
       {"/sys/fs/cgroup/pod/box/cpu.max", "50000 100000\n"}},
      {{"/proc/self/cgroup", "4:memory:/hidden\n3:cpu,cpuacct:/hidden\n"},
       {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "1048576\n"},
       {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n"},
       {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}};
  for (const auto& files : machines) {
    const io::TemporaryFolder root;
    for (const auto& [path, text] : files) {
      io::local_storage().make_folders(root.path() + path.substr(0, path.rfind('/')));
      io::local_storage().create(root.path() + path)->append(text);
    }
    EXPECT_EQ(io::usable_memory(root.path()), 1 << 20);
    EXPECT_EQ(io::usable_cores(root.path()), 1);
  }
}

TEST(Values, ReadAsPeopleWriteThem) {
  EXPECT_EQ(deploy::parse_time("0.5", {}), 500ms);
  EXPECT_EQ(deploy::parse_time("2h", {}), 2h);
  EXPECT_THROW(deploy::parse_time("nan", {}), std::invalid_argument);
  EXPECT_THROW(deploy::parse_count("-1", 0, 9), std::invalid_argument);
  EXPECT_EQ(deploy::parse_path("/a/./b//"), "/a/b");
  const auto ensemble = runtime::Ensemble::parse("a, b:1,[::1]/apps/");
  EXPECT_EQ(ensemble.servers, "a:2181,b:1,[::1]:2181");
  EXPECT_EQ(ensemble.job_root("j"), "/apps/bsp/j");
  EXPECT_THROW(runtime::Ensemble::parse("a:x"), Error);
}

}  // namespace
}  // namespace bsp
