// The job of the transcripts. In step s, partition p answers s * 10^p, so the digits of a total
// show what every partition has added: with four partitions, step 3 must add up to 3333.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "coordinator/protocol/app.h"

namespace bsp::coord {

// What stateful partitions have saved: by file name, the count of each partition.
using CheckpointFiles = std::map<std::string, std::map<uint32_t, uint64_t>>;
using Print = std::function<void(const std::string& line)>;

// Its State is the number of finished steps, which it broadcasts.
std::unique_ptr<MasterApp> make_counting_master(const JobShape& shape, Print print);
// Stateful partitions ignore the broadcast: each takes its count from its neighbour's mail.
std::unique_ptr<WorkerApp> make_counting_worker(const JobShape& shape, CheckpointFiles& files);

}  // namespace bsp::coord
