// --on yarn: a job as a YARN service.
#pragma once

#include "deploy/backends/cluster/cluster_backend.h"

namespace bsp::deploy {

ClusterBackend yarn_backend();

}  // namespace bsp::deploy
