// Runs an app in this process, with no ZooKeeper, to the bytes that a real job gives.
// Each call throws a std::runtime_error with the message that bsp-run would give.
//
// An app that calls std::exp() and the like gives a real job's last bits only if this process was
// started as a job's are, with GLIBC_TUNABLES=glibc.cpu.hwcaps=-FMA,-FMA4.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "bsp/archive.h"
#include "bsp/memory_table.h"
#include "bsp/store.h"

namespace bsp::runtime {

struct DriverJob {
  std::string plugin;  // The path of the library.
  std::vector<std::string> inputs;
  std::map<std::string, std::string> flags;  // The app's and the reader's, without the dashes.
  uint32_t partitions = 0;                   // 0: the default.
  uint64_t steps = 0;                        // 0: no limit.
  uint64_t seed = 1;
  std::vector<std::string> validation;
  // What `bsp-run checkpoint` has saved, to start from. The plugin may have been rebuilt since.
  std::string from;
  std::optional<Store> store;  // Default: an empty one in memory.
  // A name in `inputs` or `validation` that is a key here stands for that table, and not a file.
  MemoryTables tables;
  // 0: one for each usable core. With 1, all of the app's code runs on the calling thread.
  uint32_t threads = 0;
  // Cancels the job from another thread. Running calls of compute() see Context::cancelled() if
  // they are on other threads, and the job throws once they have returned.
  std::stop_token stop;
};

// What the app has given to Context::count(), metric() and say().
struct DriverRemarks {
  struct Message {
    uint64_t step;
    std::optional<uint32_t> partition;  // None from the master.
    std::string text;
    bool operator==(const Message&) const = default;
  };

  std::map<std::string, int64_t> counters;
  std::map<std::string, double> metrics;  // The newest of each.
  std::vector<Message> messages;
};

struct DriverResult : DriverRemarks {
  std::map<std::string, std::string> files;  // result.json, part files and the app's own.
  std::string summary;
  uint64_t steps = 0;
};

DriverResult run_in_process(const DriverJob& job);

struct Replay : DriverRemarks {
  template <class Partial>
  Partial partial() const {
    detail::Reader reader(bytes);
    return detail::load_new<Partial>(reader);
  }

  std::string bytes;  // The stored Partial; in the last pass, the part file.
};

// One partition's answer in one step. The last pass counts as the step after the last. The steps
// before are computed first, unless `from` holds the one just before: then nothing else is read.
Replay replay(const DriverJob& job, uint64_t step, uint32_t partition);

// For a test to fill or examine, or to use from another thread while the job runs.
Store make_memory_store();

}  // namespace bsp::runtime
