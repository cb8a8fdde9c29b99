#include "deploy/cli/backends.h"

#include <algorithm>

#include "deploy/backends/kubernetes/backend.h"
#include "deploy/backends/pool/backend.h"
#include "deploy/backends/yarn/backend.h"

namespace bsp::deploy {

const std::vector<BackendKind>& backends() {
  static const std::vector<BackendKind> all{
      kubernetes_backend(),
      yarn_backend(),
      pool_backend(),
  };
  return all;
}

const BackendKind& backend_named(const std::string& name) {
  const auto found = std::ranges::find(backends(), name, &BackendKind::name);
  if (found == backends().end()) refuse("this bsp-run has no --on " + name);
  return *found;
}

}  // namespace bsp::deploy
