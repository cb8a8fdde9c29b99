// The commands that act on a job by its name.
#pragma once

#include "deploy/cli/command_line.h"

namespace bsp::deploy {

Outcome show_status(const Arguments& arguments);
Outcome scale_job(const Arguments& arguments);
Outcome cancel_job(const Arguments& arguments);
Outcome checkpoint_job(const Arguments& arguments);

}  // namespace bsp::deploy
