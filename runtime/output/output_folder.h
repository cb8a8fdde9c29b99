// Which files of an output folder are ours, and whose result they are.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/storage/storage.h"

namespace bsp::runtime {

inline constexpr char kResultFile[] = "result.json";
inline constexpr char kEventsFile[] = "events.jsonl";
inline constexpr char kTrialFolderPrefix[] = "trial-";
// In the work folder of a run that was given --overwrite, if its output is at a URL.
inline constexpr char kOverwriteFile[] = "overwrite";

std::string part_file_name(uint64_t partition);

// What _SUCCESS holds.
struct Manifest {
  std::string fingerprint;
  std::string run;
  std::map<std::string, uint64_t> sizes;      // By file name.
  std::map<std::string, uint64_t> checksums;  // XXH3. Release 0.1.0 has none.

  std::string to_json() const;
  // None for somebody else's _SUCCESS, such as Hadoop's.
  static std::optional<Manifest> from_json(const std::string& text);
};

// The files in the folders of trials count as its own, with names like trial-000/result.json.
struct OutputFolder {
  static OutputFolder examine(io::Storage& storage, const std::string& path);

  std::optional<Manifest> finished;
  bool is_whole = false;             // Every file of the manifest is there, with its size.
  std::string edited;                // One that is there, but has been changed.
  std::vector<std::string> ours;     // _SUCCESS first, if it is there.
  std::vector<std::string> foreign;  // Sorted.

  // Reads the files, to find an edit that has kept the size.
  void check_contents(io::Storage& storage, const std::string& path);

  bool holds_result_of(const std::string& fingerprint) const {
    return is_whole && finished->fingerprint == fingerprint;
  }
};

}  // namespace bsp::runtime
