// What a steward leaves in storage for masters and workers: the user's library, and a mark by which
// each can tell that it shares the output and checkpoint folders. It lies beside the run's own
// folders, because a master may have to finish a job whose files are already removed.
//
// The library is the app, or else the scorer that a bundled app has been given with --plugin.
#pragma once

#include <string>
#include <string_view>

#include "proto/stored.pb.h"

namespace bsp::runtime {
class Plugin;
}

namespace bsp::deploy {

// Where every process of the job has the library: a file in memory, so it needs no disk on which
// code may run. The path is the same in all, since a scorer's path is part of the fingerprint.
inline constexpr int kLibraryDescriptor = 900;
inline constexpr char kLibraryPath[] = "/proc/self/fd/900";

// The name under which a library travels. It holds the BLAKE2b digest of its bytes.
std::string plugin_file_name(std::string_view bytes);
// Puts it at kLibraryPath, unless that has been done.
void hold_library(std::string_view bytes);
// Has a bundled app look for its --plugin there. Returns what the user has named, often nothing.
std::string redirect_scorer(const std::string& name, runtime::Plugin& app);

// Sets the spec's plugin: to the stored copy of `library`, or if that is empty to the bundled
// `app`.
void write_shared_files(proto::Spec& spec, const std::string& app, std::string_view library);
// Returns a path to load the app from. The spec is sealed, so no other code gets that far. Throws
// Error.
std::string open_shared_files(const proto::Spec& spec);
void remove_shared_files(const proto::Spec& spec);

}  // namespace bsp::deploy
