// The words that may follow `bsp-run`. Help and completion read the same table.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "deploy/cli/options.h"
#include "deploy/job/job_request.h"

namespace bsp::runtime {
class Plugin;
}

namespace bsp::deploy {

class Job;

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

using AddOptions = std::function<void(Options&)>;
// Returns a command's operands, and sets its options. Throws like Options::parse.
Arguments parse_operands(const std::string& command, const Arguments& arguments, size_t least,
                         size_t most, const AddOptions& add_options = nullptr);

// The arguments of a command whose first operand names a job. The job is on the back end that --on
// names, or else where this machine has last submitted it.
struct JobArguments {
  JobArguments(const std::string& command, const Arguments& arguments, size_t least, size_t most,
               const AddOptions& add_options = nullptr);
  Job job() const;

  Arguments operands;
  LaunchTarget target;
};

// Runs the job to its end and shows its progress. SIGINT and SIGTERM stop it.
Outcome run_job(const Backend& backend, const JobRequest& request, runtime::Plugin& plugin);
void print_warning(const std::string& text);
// If the fault may be the plugin's, adds the command that repeats it under gdb. `app` and `options`
// are the words that have started the job.
Outcome with_debugging_advice(Outcome outcome, const runtime::Plugin& plugin,
                              const std::string& app, const Arguments& options);

// The subcommands that have files of their own.
Outcome new_app(const Arguments& arguments);
Outcome check_app(const Arguments& arguments);
Outcome debug_app(const Arguments& arguments);
Outcome show_status(const Arguments& arguments);
Outcome use_store(const Arguments& arguments);
Outcome run_master(const Arguments& arguments);
Outcome run_worker(const Arguments& arguments);
Outcome serve_as_steward(const Arguments& arguments);
Outcome serve_pool(const Arguments& arguments);
Outcome print_completion_script(const Arguments& arguments);
Outcome complete(const Arguments& words);

}  // namespace bsp::deploy
