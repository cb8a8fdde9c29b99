#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "deploy/backends/cluster/scheduler.h"

namespace bsp::deploy {

std::string role_of(const nlohmann::json& pod);
// Of a container's state `terminated`.
std::string describe_end(const nlohmann::json& end);

// What Kubernetes has said of one submission's objects, and from that, why its pods do not run.
class SubmissionObjects {
 public:
  SubmissionObjects(std::string job, std::string id) : job_(std::move(job)), id_(std::move(id)) {}

  void on_steward_job(const nlohmann::json& job) { steward_job_ = job.at("metadata"); }
  void on_pod(const nlohmann::json& pod, bool is_deleted);
  void on_event(const nlohmann::json& event);
  void forget_pods() { pods_.clear(); }

  std::vector<StartProblem> start_problems() const;
  // The steward's first pod is still there, or it has never had one.
  bool shows_first_steward() const;

 private:
  // By their order in time.
  using Events = std::map<std::pair<size_t, std::string>, nlohmann::json>;

  nlohmann::json newest_event(const std::string& subject) const;

  std::string job_;
  std::string id_;
  nlohmann::json steward_job_ = nlohmann::json::object();  // Its metadata.
  std::map<std::string, nlohmann::json> pods_;              // By uid.
  std::map<std::string, Events> events_;  // By uid, or by the name of a Job that has the id in it.
};

}  // namespace bsp::deploy
