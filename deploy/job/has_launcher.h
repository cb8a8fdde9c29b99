#pragma once

#include "deploy/job/job_folder.h"

namespace bsp::deploy {

// Whether the job runs on this machine at this moment.
inline bool has_launcher(const JobFolder& folder) {
  const FileLock all = JobFolder::lock_all();
  return folder.has(runtime::kSpecFile) && !folder.lock(FileLock::Wait::kNo);
}

}  // namespace bsp::deploy
