// Where an app's code comes from. Nothing outside this folder knows the kinds of source.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace bsp::detail {
class App;
}

namespace bsp::runtime {

// A new kind of source implements this, and is added to the functions below.
class AppSource {
 public:
  virtual ~AppSource() = default;

  // A new object of the app, with its default options. It may outlive the source.
  virtual std::unique_ptr<detail::App> make_app() const = 0;
  // The file from which another process opens the same source.
  virtual std::string path() const = 0;
  // Changes whenever the code does. It is part of a job's fingerprint.
  virtual uint64_t checksum() const = 0;
};

// Throws Error with Status::kBadInput if the file holds no app that this release can run. The
// error calls the file `name`, if that is given.
std::shared_ptr<const AppSource> open_app_source(const std::string& path,
                                                 const std::string& name = "");
bool has_app_source_extension(const std::string& path);
// The paths of the sources in a folder, by the names of their apps.
std::map<std::string, std::string> list_app_sources(const std::string& folder);

}  // namespace bsp::runtime
