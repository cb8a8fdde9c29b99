// Moves a job's staged output into place. Any master may repeat these calls, or make them late,
// without harm.
#pragma once

#include <string>

#include "coordinator/protocol/ids.h"
#include "io/storage/storage.h"
#include "proto/stored.pb.h"

namespace bsp::coord {

inline constexpr char kSuccessFile[] = "_SUCCESS";
inline constexpr char kWorkFolder[] = "_bsp";
inline constexpr char kRetiredSuccessFile[] = "old-_SUCCESS";

// Where a run stages its output and keeps its event log.
std::string work_folder(const proto::Spec& spec);
// The folder in there into which the leader of that epoch and its workers write the output.
std::string staging_folder(const proto::Spec& spec, Epoch epoch);

// Prepares a staging folder for the removal of the old output. `manifest` lists the old files, so
// that they are still known as ours once their own _SUCCESS is gone.
void prepare_retirement(io::Storage& storage, const std::string& folder, std::string_view manifest);

// Moves the old output away, _SUCCESS first, and the staged one in, _SUCCESS last. False if the
// staged files are gone although they were never published.
bool publish(io::Storage& storage, const std::string& output, const proto::Ending& ending,
             Epoch epoch);

// Removes the run's checkpoints, staging and log.
void remove_run_files(io::Storage& storage, const proto::Spec& spec);

}  // namespace bsp::coord
