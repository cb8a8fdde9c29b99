#pragma once

#include <memory>
#include <string>

#include "deploy/backends/cluster/scheduler.h"
#include "deploy/backends/yarn/hdfs_folder.h"

namespace bsp::deploy::yarn {

// A service cannot end itself as KILLED. So after such an outcome it waits for a launcher to kill
// it: see in-yarn.
bool is_by_user(Status outcome);

// Reads the journal from HDFS, and asks YARN now and then whether the application still runs.
// Neither can tell of a change by itself.
std::unique_ptr<Scheduler::Subscription> follow_service(io::UvLoop& loop, const HdfsFolder& folder,
                                                        const std::string& job,
                                                        const std::string& id,
                                                        Scheduler::Handlers handlers);

}  // namespace bsp::deploy::yarn
