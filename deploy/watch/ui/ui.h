// What `bsp-run ui` serves: the page, and the user's jobs for it to show.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "deploy/watch/ui/watched_job.h"
#include "deploy/watch/web/web.h"

namespace bsp::deploy {

class Ui {
 public:
  explicit Ui(std::string token) : token_(std::move(token)) {}

  // From any thread. Both throw Error, with Status::kBadInput for what is not there.
  WebResponse answer(const WebRequest& request);
  std::shared_ptr<WatchedJob> job_named(const std::string& name);

 private:
  std::vector<watch::JobView> views();
  std::string json_of(const std::string& name);

  const std::string token_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<WatchedJob>> jobs_;
};

}  // namespace bsp::deploy
