#include "deploy/cli/backends.h"

#include <algorithm>

#include "deploy/kubernetes/kubernetes.h"
#include "deploy/pool/backend.h"
#include "deploy/yarn/backend.h"

namespace bsp::deploy {

const std::vector<Backend>& backends() {
  static const std::vector<Backend> all{
      kubernetes_backend(),
      yarn_backend(),
      pool_backend(),
  };
  return all;
}

const Backend& backend_named(const std::string& name) {
  const auto found = std::ranges::find(backends(), name, &Backend::name);
  if (found == backends().end()) throw Error(Status::kBadInput, "this bsp-run has no --on " + name);
  return *found;
}

}  // namespace bsp::deploy
