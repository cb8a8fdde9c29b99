#pragma once

#include <string>

#include "bsp/detail/app.h"
#include "deploy/cli/options.h"

namespace bsp::deploy {

// Lines that say which optional members an app has, so that a misspelt one shows.
std::string list_members(const detail::Traits& traits);
// The top of an app's help. One that is given by its path, as by its author, lists its members.
std::string describe_app(const std::string& word, const detail::Traits& traits);

// What `bsp-run --help` prints.
std::string overview();
// What `bsp-run WORD --help` prints, for a command or an app.
std::string help_of(const std::string& word, const OptionTable& table);

// The options that may follow these words: a command, an app, or a command and its app.
OptionTable options_of(const Arguments& words);

}  // namespace bsp::deploy
