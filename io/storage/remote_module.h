// S3 and HDFS live in a module that is loaded with the first URL: libcurl brings some thirty
// libraries with it, which a job on local files should not wait for.
#pragma once

#include <chrono>
#include <string>

#include "io/base/error.h"
#include "io/storage/storage.h"

namespace bsp::io {

// How long this process goes on trying a server that fails. Until it is set, that is as long as a
// person at a terminal would wait.
void set_storage_timeout(std::chrono::microseconds timeout);

// For a process that is about to exit. Waits a few seconds for the writes under way, each of which
// takes its object back if it has come too late, and lets no other begin.
void end_remote_writes();

// A server cannot keep an open file as it was, as a file system does for one that is replaced.
class FileChanged final : public Error {
 public:
  explicit FileChanged(const std::string& path)
      : Error(Status::kBadInput, "{} has changed since the job started", path) {}
};

class AccessDenied final : public Error {
 public:
  explicit AccessDenied(const std::string& message) : Error(Status::kUnavailable, message) {}
};

// The module's one entry.
extern "C" [[gnu::visibility("default")]] Storage* bsp_storage_at(
    const std::string& url, std::chrono::microseconds timeout);

}  // namespace bsp::io
