#include "deploy/backends/yarn/options.h"

#include <fmt/core.h>

#include <cstdlib>

#include "deploy/process/environment.h"
#include "io/base/error.h"
#include "io/storage/location.h"

namespace bsp::deploy::yarn {
namespace {

[[noreturn]] void refuse_option(const std::string& option, const std::string& cause) {
  throw Error(Status::kBadInput, fmt::format("--{}: {}", option, cause));
}

std::string hadoop_user() {
  const char* given = std::getenv("HADOOP_USER_NAME");
  if (given != nullptr && given[0] != '\0') return given;
  return user_name();
}

// YARN fetches a service's files from the cluster's default file system, and from no other.
std::string hdfs_url(const std::string& option, const std::string& text) {
  if (!io::is_url(text) || !io::Url::parse(text).scheme.ends_with("hdfs"))
    refuse_option(option,
                  fmt::format("'{}' is no URL of the cluster's HDFS, such as hdfs:///tmp/x", text));
  return io::normal_url(text);
}

}  // namespace

std::vector<Backend::Option> Options::declared() {
  return {{"queue", "NAME", "YARN's queue (default: the cluster's)"},
          {"env", "NAME[=VALUE]", "A variable for every process; may repeat", /*repeats=*/true},
          {"tarball", "FILE", "The bsp-run for the nodes, here or in HDFS (default: this one)"},
          {"yarn-folder", "URL", "For the job's own files (default hdfs:///user/USER/.bsp-run)"},
          {"yarn-property", "NAME=VALUE", "For the Yarnfile; may repeat", /*repeats=*/true}};
}

Options Options::parse(const BackendSettings& settings) {
  Options options;
  options.folder = fmt::format("hdfs:///user/{}/.bsp-run", hadoop_user());
  for (const auto& [name, value] : settings) {
    if (name == "queue") {
      options.queue = value;
    } else if (name == "yarn-folder") {
      options.folder = hdfs_url(name, value);
    } else if (name == "tarball") {
      // YARN goes by the name to unpack it.
      if (!value.ends_with(".tar.gz") && !value.ends_with(".tgz"))
        refuse_option(name, fmt::format("'{}' is not a .tar.gz file", value));
      options.tarball = io::is_url(value) ? hdfs_url(name, value) : io::absolute_location(value);
    } else if (name == "env") {
      const auto [variable, text] = parse_variable(value);
      options.environment[variable] = text;
    } else if (name == "yarn-property") {
      const size_t equals = value.find('=');
      if (equals == 0 || equals == std::string::npos)
        refuse_option(name, fmt::format("'{}' is not NAME=VALUE", value));
      options.properties[value.substr(0, equals)] = value.substr(equals + 1);
    }
  }
  return options;
}

}  // namespace bsp::deploy::yarn
