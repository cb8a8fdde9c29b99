#include "deploy/backends/kubernetes/backend.h"

#include <fmt/core.h>
#include <sodium.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "deploy/backends/kubernetes/manifest.h"
#include "deploy/backends/kubernetes/watcher.h"
#include "deploy/process/child.h"
#include "deploy/process/shell.h"
#include "io/storage/storage.h"

namespace bsp::deploy {
namespace {

using Json = nlohmann::json;

// The file may not be on the machine that cancels the job.
constexpr char kPatchText[] = "pod-patch-text";
constexpr Duration kPostLimit = 5min;

std::string text_of(const Json& json) {
  try {
    return json.dump(2) + "\n";
  } catch (const Json::type_error&) {
    refuse("Kubernetes takes only UTF-8, and one of the options is not");
  }
}

Json list_of(const Json& items) {
  return {{"apiVersion", "v1"}, {"kind", "List"}, {"items", items}};
}

bool is_there_already(const ToolResult& result) {
  return mentions(result.errors, {"already exists"});
}

SubmissionStatus status_of(const Json& steward) {
  return {steward.at("metadata").at("annotations").at(kRecordAnnotation), state_of_job(steward)};
}

class Kubernetes final : public Scheduler {
 public:
  explicit Kubernetes(BackendSettings settings)
      : settings_(std::move(settings)),
        kubectl_{value_of(settings_, "context"), value_of(settings_, "namespace")} {
    Json pod;
    Json container;
    apply_pod_options(settings_, pod, container);
    if (const std::string file = value_of(settings_, "pod-patch"); !file.empty()) {
      const auto text = io::local_storage().read_all(file);
      if (!text) refuse("--pod-patch: there is no file " + file);
      settings_.erase("pod-patch");
      settings_.emplace(kPatchText, *text);
    }
  }

  BackendSettings settings() override {
    // Inside a pod there is no configuration, and kubectl knows where it is.
    const ToolResult view =
        kubectl_.attempt({"config", "view", "--minify", "-o", "jsonpath={.contexts[0]}"});
    const Json current = Json::parse(view.output, nullptr, /*allow_exceptions=*/false);
    if (view.ok && current.is_object()) {
      if (kubectl_.context.empty())
        settings_.emplace("context", kubectl_.context = current.value("name", ""));
      if (kubectl_.name_space.empty()) {
        kubectl_.name_space = current.value("/context/namespace"_json_pointer, "default");
        settings_.emplace("namespace", kubectl_.name_space);
      }
    }
    return settings_;
  }

  std::string log_advice(const std::string& job) override {
    std::string advice;
    for (const std::string& word :
         kubectl_.command({"logs", "--prefix", "--tail=20", "-l",
                           fmt::format("{}={}", kJobLabel, job_label(job))})) {
      advice += (advice.empty() ? "" : " ") + shell_word(word);
    }
    return advice;
  }

  std::optional<SubmissionStatus> find(const std::string& job) override {
    const std::string text = kubectl_.run(
        {"get", "job", job_name(job, "", kSteward), "--ignore-not-found", "-o", "json"});
    if (text.empty()) return std::nullopt;
    const Json steward = Json::parse(text);
    if (!steward.contains("/metadata/annotations/bsp-run~1record"_json_pointer)) {
      refuse("the Job {} was not made by bsp-run; choose another --job",
             job_name(job, "", kSteward));
    }
    return status_of(steward);
  }

  std::vector<SubmissionStatus> list() override {
    const std::string stewards = fmt::format("{}={},{}", kRoleLabel, kSteward, kSubmissionLabel);
    const Json jobs = Json::parse(kubectl_.run({"get", "jobs", "-l", stewards, "-o", "json"}));
    std::vector<SubmissionStatus> found;
    for (const Json& steward : jobs.at("items")) found.push_back(status_of(steward));
    return found;
  }

  std::optional<std::string> keep_secret(const std::string& job,
                                         const std::string& fresh) override {
    // Not `apply`, which would copy it into an annotation.
    const Json secret{
        {"apiVersion", "v1"},
        {"kind", "Secret"},
        {"metadata", {{"name", secret_name(job)}, {"labels", {{kJobLabel, job_label(job)}}}}},
        {"data", {{"secret", to_base64(fresh)}}}};
    const ToolResult made = kubectl_.attempt({"create", "-f", "-"}, text_of(secret));
    if (made.ok) return std::nullopt;
    if (!is_there_already(made)) throw_failure(made);
    return kubectl_.run(
        {"get", "secret", secret_name(job), "-o", "go-template={{.data.secret | base64decode}}"});
  }

  std::string render(const Submission& submission) override {
    return text_of(list_of(manifests_of(submission)));
  }

  // The steward comes last: once it is there the submission is whole, and there is only one.
  bool submit(const Submission& submission) override {
    Json others = manifests_of(submission);
    const Json steward = others.at(0);
    others.erase(0);
    ToolResult made{.ok = true};
    if (!others.empty()) made = kubectl_.attempt({"create", "-f", "-"}, text_of(list_of(others)));
    if (made.ok) made = kubectl_.attempt({"create", "-f", "-"}, text_of(steward));
    if (!made.ok) {
      kubectl_.attempt(
          {"delete", "jobs", "--wait=false", "-l", selector(submission.job, submission.id)});
      if (!is_there_already(made)) throw_failure(made);
      return false;
    }
    // Those of a launcher that died half way, or of a steward that somebody has deleted.
    kubectl_.attempt({"delete", "jobs", "--wait=false", "-l",
                      fmt::format("{0}={1},{2},{2}!={3}", kJobLabel, job_label(submission.job),
                                  kSubmissionLabel, submission.id)});
    return true;
  }

  std::unique_ptr<Subscription> follow(io::UvLoop& loop, const std::string& job,
                                       const std::string& id, Handlers handlers) override {
    return watch_submission(loop, kubectl_, job, id, std::move(handlers));
  }

  void post(const std::string& job, const std::string& id, const std::string& name,
            std::string_view bytes) override {
    kubectl_.run(
        {"exec", "-i", "--pod-running-timeout=1s", "-c", kContainer,
         "job/" + job_name(job, id, kSteward), "--", "bsp-run", "post", kMailboxPath, name},
        bytes, name.ends_with(".so") ? kPostLimit : 15s);
  }

  void resize(const std::string& job, const std::string& id, uint32_t workers) override {
    kubectl_.run({"patch", "job", job_name(job, id, kWorker), "--type=merge", "-p",
                  Json{{"spec", size_of_job(workers)}}.dump()});
  }

  void remove(const std::string& job, const std::string& id) override {
    kubectl_.run({"delete", "jobs", "--ignore-not-found", "-l", selector(job, id)});
    // One on a dead node may never be gone.
    kubectl_.attempt({"wait", "--for=delete", "pods", "--timeout=35s", "-l", selector(job, id)});
  }

  // By its label: one that the user has made stays.
  void remove_secret(const std::string& job) override {
    kubectl_.run({"delete", "secrets", "--ignore-not-found", "-l",
                  fmt::format("{}={}", kJobLabel, job_label(job))});
  }

 private:
  static std::string to_base64(const std::string& bytes) {
    std::string text(sodium_base64_ENCODED_LEN(bytes.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
    sodium_bin2base64(text.data(), text.size(),
                      reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                      sodium_base64_VARIANT_ORIGINAL);
    text.pop_back();
    return text;
  }

  static std::string selector(const std::string& job, const std::string& id) {
    return fmt::format("{}={},{}={}", kJobLabel, job_label(job), kSubmissionLabel, id);
  }

  Json manifests_of(const Submission& submission) const {
    if (value_of(settings_, "image").empty()) {
      refuse("--on kubernetes needs --image; deploy/Dockerfile builds one");
    }
    Json jobs = Json::array();
    for (const Group& group : submission.groups) {
      Json& job = jobs.emplace_back(job_manifest(submission, group, settings_));
      if (settings_.contains(kPatchText)) patch(job["spec"]["template"]);
    }
    return jobs;
  }

  // kubectl knows which lists merge, and by which key.
  void patch(Json& pod_template) const {
    Json pod = pod_template;
    pod.update({{"apiVersion", "v1"}, {"kind", "Pod"}});
    const io::Descriptor file = memory_file(value_of(settings_, kPatchText));
    const std::string path = fmt::format("/proc/{}/fd/{}", getpid(), file.fd());
    const ToolResult merged = kubectl_.attempt(
        {"patch", "--local", "-f", "-", "-o", "json", "--patch-file=" + path}, text_of(pod));
    if (!merged.ok) refuse("--pod-patch: " + error_line(merged));
    pod = Json::parse(merged.output);
    pod.erase("apiVersion");
    pod.erase("kind");
    pod_template = std::move(pod);
  }

  BackendSettings settings_;
  Kubectl kubectl_;
};

}  // namespace

ClusterBackend kubernetes_backend() {
  return {"kubernetes", kubernetes_options(),
          [](const BackendSettings& settings) { return std::make_unique<Kubernetes>(settings); }};
}

}  // namespace bsp::deploy
