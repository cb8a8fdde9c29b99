// The files of a plan: finding them, and sharing their bytes among partitions.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "io/base/error.h"
#include "io/storage/storage.h"
#include "proto/input.pb.h"

namespace bsp::io {

inline constexpr uint64_t kEndOfFile = std::numeric_limits<uint64_t>::max();

// A refusal that starts with the option which has named the path.
struct BadPath : Error {
  BadPath(std::string_view option, const std::string& rest)
      : Error(Status::kBadInput, "--{} {}", option, rest), complaint(rest) {}

  std::string complaint;
};

// Fills in the files that the plan's paths name, in a fixed order.
void list_files(Storage& storage, proto::InputPlan& plan);

// The paths, sizes and versions of all files in a file or a folder, which need not exist.
std::string describe_files(Storage& storage, const std::string& path);

// Refuses a path that the job's other processes could never read, such as a pipe.
void check_readable(std::string_view option, const std::string& path);

// For each of the plan's folders, its file of this name, if one can be seen.
std::vector<std::optional<FileInfo>> find_in_folders(Storage& storage, const proto::InputPlan& plan,
                                                     const std::string& name);

std::string path_of(const proto::InputPlan& plan, const proto::InputFile& file);

// The text below the headers, of all files together.
uint64_t data_bytes(const proto::InputPlan& plan);

// A partition owns the records that start within its segments.
struct Segment {
  uint32_t file = 0;
  uint64_t begin = 0;
  uint64_t end = 0;        // kEndOfFile for a file's last segment, as its length may be a guess.
  uint64_t bytes = 0;      // Expected.
  bool continues = false;  // An earlier partition has the start of this file.
};

std::vector<Segment> segments_of(const proto::InputPlan& plan, uint32_t partition);

}  // namespace bsp::io
