#include "runtime/model/stored_parts.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/base/error.h"
#include "runtime/app/app_output.h"

namespace bsp::runtime {

void plan_parts(io::Storage& storage, const std::string& folder, uint64_t count,
                proto::InputPlan::Model& plan) {
  const std::vector<io::FileInfo> files = storage.list(folder);
  for (uint64_t part = 0; part < count; ++part) {
    const std::string name = part_file_name(part);
    const auto file = std::ranges::lower_bound(files, name, {}, &io::FileInfo::name);
    if (file == files.end() || file->name != name) {
      refuse("cannot use the model in {}: it has {} part files, but {} is missing", folder, count,
             name);
    }
    proto::InputFile& planned = *plan.add_parts();
    planned.set_name(name);
    planned.set_size(file->size);
    planned.set_version(file->version);
  }
}

StoredParts::StoredParts(io::Storage& storage, std::string folder,
                         const proto::InputPlan::Model& plan, uint64_t memory)
    : storage_(storage), folder_(std::move(folder)) {
  uint64_t bytes = 0;
  for (const proto::InputFile& file : plan.parts()) {
    files_.push_back({.name = file.name(), .size = file.size(), .version = file.version()});
    bytes += file.size();
  }
  fit_in_memory_ = bytes <= memory / 3;  // The partitions' data may take the rest.
}

std::string StoredParts::read(uint32_t part) const {
  const io::FileInfo& seen = files_.at(part);
  const std::string path = folder_ + "/" + seen.name;
  std::string bytes(seen.size, '\0');
  const auto file = storage_.reopen(path, seen);
  if (!file || file->info().version != seen.version || file->read(0, bytes) != bytes.size()) {
    refuse("{} has changed since the job started", path);
  }
  return bytes;
}

}  // namespace bsp::runtime
