// The commands that act on a job by its name.
#pragma once

#include "deploy/cli/command_line.h"

namespace bsp::deploy {

Verdict show_status(const Arguments& arguments);
Verdict scale_job(const Arguments& arguments);
Verdict cancel_job(const Arguments& arguments);
Verdict checkpoint_job(const Arguments& arguments);

}  // namespace bsp::deploy
