// The words that may follow `bsp-run`. Help and completion read the same table.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "deploy/cli/options.h"
#include "deploy/job/job_request.h"

namespace bsp::deploy {

struct Subcommand {
  std::string_view name;
  std::string_view operands;  // Completion knows JOB, APP, DIR, FILE and choices such as a|b.
  std::string_view summary;   // Empty for a command that only programs call.
  std::string_view example;   // What follows the name.
  // For --help it throws OptionTable, and does nothing else.
  Outcome (*run)(const Arguments&);
};

std::span<const Subcommand> subcommands();
// Null for an app.
const Subcommand* subcommand_named(std::string_view name);

// `word` is a command or an app.
Outcome run_command(const std::string& word, const Arguments& arguments);

// The operands of a command that has no options. Throws like Options::parse.
Arguments parse_operands(const std::string& command, const Arguments& arguments, size_t least,
                         size_t most);

}  // namespace bsp::deploy
