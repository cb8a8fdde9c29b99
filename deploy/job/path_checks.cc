#include "deploy/job/path_checks.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "bsp/model.h"
#include "coordinator/control/publishing.h"
#include "coordinator/control/znodes.h"
#include "deploy/job/job_folder.h"
#include "io/storage/location.h"
#include "io/table/plan/files.h"

namespace bsp::deploy {
namespace {

namespace fs = std::filesystem;

// Without symbolic links, as far as it exists. Writing to a dangling link makes its target.
std::string resolved(const std::string& path) {
  if (io::is_url(path)) return path;
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  if (error == std::errc::filename_too_long) refuse("cannot use {}: {}", path, error.message());
  if (error) return path;
  const fs::path target = fs::read_symlink(real, error);
  return error ? real.string() : resolved(real.parent_path() / target);
}

struct Place {
  Place(std::string_view option, const std::string& given)
      : option(option), path(given), real(resolved(given)) {}

  std::string text() const { return fmt::format("--{} {}", option, path); }

  std::string option;
  std::string path;
  std::string real;
};

bool is_within(const std::string& path, const std::string& folder) {
  return path == folder || path.starts_with(folder + "/");
}

// Whether the reader would take that file for part of a file, folder or glob.
bool reaches(const std::string& source, const std::string& file) {
  for (fs::path path = file; path.has_filename(); path = path.parent_path()) {
    // It passes over names that start with _ or ., unless the user has spelt them out.
    if (path == source) return true;
    if (path.filename().string().find_first_of("_.") == 0) return false;
    if (fnmatch(source.c_str(), path.c_str(), FNM_PATHNAME) == 0) return true;
  }
  return false;
}

// A hard link has a path of its own.
bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code absent;
  return a == b || (!io::is_url(a) && !io::is_url(b) && fs::equivalent(a, b, absent));
}

std::vector<Place> places_read(const JobRequest& request, runtime::Plugin& plugin) {
  std::vector<Place> places;
  const auto add = [&places](std::string_view option, const std::string& path) {
    if (!path.empty()) places.emplace_back(option, path);
  };
  for (const std::string& path : request.input.paths()) add("input", path);
  for (const std::string& path : request.input.validation_paths()) add("validation", path);
  for (const auto& flag : request.input.flags()) {
    if (flag.name() == "header" && flag.value() != "yes" && flag.value() != "no")
      add("header", io::absolute_location(flag.value()));
  }
  for (const Flag& flag : plugin.flags()) {
    if (flag.is_path() && !flag.is_output_path()) add(flag.name(), flag.get().value_or(""));
  }
  add("from", request.from);
  add("secret-file", request.process.secret_file);
  return places;
}

std::vector<Place> files_written(const JobRequest& request, runtime::Plugin& plugin,
                                 const std::string& job) {
  std::vector<Place> places;
  if (!request.events.empty()) places.emplace_back("events", request.events);
  if (request.settings.trace())
    places.emplace_back("trace", io::absolute_location(trace_path(request, job)));
  for (const Flag& flag : plugin.flags()) {
    if (const std::string path = flag.get().value_or(""); flag.is_output_path() && !path.empty())
      places.emplace_back(flag.name(), path);
  }
  // Any number of options may name a terminal or /dev/null.
  std::erase_if(places, [](const Place& place) {
    std::error_code absent;
    return fs::is_other(place.real, absent);
  });
  return places;
}

class PathCheck {
 public:
  PathCheck(const JobRequest& request, runtime::Plugin& plugin, const std::string& job)
      : read_(places_read(request, plugin)),
        files_(files_written(request, plugin, job)),
        output_("output", request.output),
        config_(request.config),
        plugin_(plugin) {
    if (!request.checkpoints.empty()) checkpoints_.emplace("checkpoints", request.checkpoints);
  }

  void check_options() const {
    for (const Place& source : read_) check_source(source);
    for (const Place& file : files_) {
      check_file(file, plugin_.path(), "the plugin");
      check_file(file, config_, "--config " + config_);
      check_outside_output(file.text(), file.path, output_.path);
      for (const Place& other : std::span(files_.data(), &file)) {
        if (is_same_file(file.real, other.real))
          refuse("--{} and --{} both name {}", other.option, file.option, file.path);
      }
    }
    if (checkpoints_ && !is_within(checkpoints_->real, output_.real + "/" + coord::kWorkFolder))
      check_outside_output(checkpoints_->text(), checkpoints_->path, output_.path);
  }

  // Links below a folder of the input may lead anywhere.
  void check_plan(const char* option, const proto::InputPlan& plan) const {
    check_links_to_empty_output(option, plan);
    for (const std::string& folder : plan.folders()) {
      const auto is_above = [&](const std::string& path) { return folder.starts_with(path + "/"); };
      if (std::ranges::any_of(plan.options().paths(), is_above))
        check_source({option, folder.substr(0, folder.size() - 1)});
    }
    for (const proto::InputFile& planned : plan.files()) {
      const std::string path = io::path_of(plan, planned);
      for (const Place& file : files_) check_file(file, path, fmt::format("--{} {}", option, path));
      std::error_code absent;
      if (!io::is_url(path) && fs::is_symlink(path, absent)) check_source({option, path});
    }
  }

 private:
  // A plan lists no empty folder.
  void check_links_to_empty_output(const char* option, const proto::InputPlan& plan) const {
    std::error_code absent;
    if (!fs::is_empty(output_.real, absent)) return;
    for (const std::string& path : plan.options().paths()) {
      for (fs::recursive_directory_iterator at(path, absent), end; at != end; at.increment(absent))
        if (at->is_symlink() && reaches(path, at->path())) check_source({option, at->path()});
    }
  }

  void check_source(const Place& source) const {
    const auto check = [&](const Place& place, const char* file) {
      if (reaches(source.path, place.path + file) || reaches(source.real, place.real + file))
        refuse("{} is inside {}; put it elsewhere", place.text(), source.text());
    };
    if (is_within(source.real, output_.real) || is_within(source.path, output_.path)) {
      refuse("{} is inside {}, so the job would replace what it reads; choose another --output",
             source.text(), output_.text());
    }
    for (const Place& file : files_) check_file(file, source.real, source.text());
    // Of a model's folder only its own files are read, and there may be others beside them.
    const Model* model = plugin_.flags().model();
    if (model != nullptr && model->folder == source.path) return check_beside_model(source);
    check(output_, "/result.json");
    check(output_, "/part-00000.csv");
    if (checkpoints_) check(*checkpoints_, "/run/state");
    for (const Place& file : files_) check(file, "");
  }

  void check_beside_model(const Place& model) const {
    for (const Place& file : files_) {
      for (const char* name : {"/result.json", "/part-*.csv", "/trial-*"}) {
        if (reaches(model.real + name, file.real))
          refuse("{} is a file of {}; put it elsewhere", file.text(), model.text());
      }
    }
  }

  static void check_file(const Place& file, const std::string& read, const std::string& what) {
    if (is_same_file(file.real, read))
      refuse("{} would write to {}, which the job reads; name another file", file.text(), what);
  }

  std::vector<Place> read_;
  std::vector<Place> files_;
  Place output_;
  std::string config_;
  std::optional<Place> checkpoints_;
  runtime::Plugin& plugin_;
};

}  // namespace

void check_outside_output(const std::string& name, const std::string& path,
                          const std::string& output) {
  if (is_within(resolved(path), resolved(output)))
    refuse("{} is inside --output {}; put it elsewhere", name, output);
}

void check_files_are_readable(const JobRequest& request, runtime::Plugin& plugin) {
  const std::string state = resolved(state_folder());
  for (const Place& place : places_read(request, plugin)) {
    if (reaches(place.real, state + "/job/events.jsonl"))
      refuse("jobs keep their state in {}, inside {}; change XDG_STATE_HOME", state, place.text());
    if (place.option == "secret-file") {
      std::error_code absent;
      if (const auto status = fs::status(place.path, absent);
          fs::exists(status) && !fs::is_regular_file(status))
        refuse("{} must be a regular file, since every run of the job reads it", place.text());
    } else {
      io::check_readable(place.option, place.path);
    }
  }
}

void check_paths(const JobRequest& request, runtime::Plugin& plugin, const std::string& job,
                 const std::string& input_plan) {
  const PathCheck check(request, plugin, job);
  check.check_options();
  const auto plan = coord::parse<proto::InputPlan>(input_plan);
  check.check_plan("input", plan);
  check.check_plan("validation", plan.validation());
}

}  // namespace bsp::deploy
