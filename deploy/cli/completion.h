// Completion in bash, zsh and fish. The scripts in shells/ know nothing of the commands: they ask
// `bsp-run complete`, which reads the tables that the commands themselves parse with.
#pragma once

#include "deploy/cli/options.h"
#include "deploy/job/job_request.h"

namespace bsp::deploy {

Outcome print_completion_script(const Arguments& arguments);

// `words` follow `bsp-run`, and the last is the one being typed. The answer's first line says what
// the shell is to add itself: `files`, `folders` or `nothing`. Each other line is a candidate, a
// tab and its description.
Outcome complete(const Arguments& words);

}  // namespace bsp::deploy
