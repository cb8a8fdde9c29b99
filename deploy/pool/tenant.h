#pragma once

#include <memory>

#include "deploy/local/outposts.h"
#include "deploy/pool/job_options.h"

namespace bsp::deploy::pool {

// A job's dealings with the pool: it carries out what its Prober decides. The request and the
// options must outlive it.
std::unique_ptr<Outposts> make_tenant(io::UvLoop& loop, const JobRequest& request,
                                      const JobOptions& options, const wire::Assignment& assignment,
                                      Outposts::Hooks hooks);

}  // namespace bsp::deploy::pool
