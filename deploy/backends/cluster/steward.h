// The launcher's part inside a cluster. See scheduler.h for how it is started.
#pragma once

#include <functional>
#include <string>

#include "deploy/backends/cluster/member.h"
#include "deploy/job/job_request.h"

namespace bsp::runtime {
class Plugin;
}

namespace bsp::deploy {

struct StewardOptions : MemberOptions {
  std::string mailbox;        // Empty: it takes no requests.
  bool cancels = false;       // It only discards what is left of the job.
  std::string app;            // A bundled app, or a plugin's path or URL.
  std::string posted_plugin;  // If not empty, the plugin comes to the mailbox under this name.
  // Reads the job's options, and sets the plugin's.
  std::function<JobRequest(runtime::Plugin&)> parse;
};

// Admits the submission unless that has been done, and supervises its job until it ends.
[[noreturn]] void run_steward(const StewardOptions& options);

}  // namespace bsp::deploy
