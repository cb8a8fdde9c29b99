#include "deploy/backends/cluster/steward_client.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "deploy/backends/cluster/shared_files.h"
#include "io/net/secret.h"

namespace bsp::deploy {
namespace {

// A steward that is replaced may lose its mailbox.
constexpr Duration kRepostInterval = 3s;
constexpr Duration kEndLimit = 30s;

Outcome outcome_of(const event::Finished& finished) {
  Outcome outcome{
      .status = finished.status, .message = finished.message, .failure = finished.failure};
  if (finished.partition) {
    proto::Culprit& culprit = outcome.culprit.emplace();
    culprit.set_step(finished.step.value_or(0));
    culprit.set_partition(*finished.partition);
    culprit.set_threw(finished.threw.value_or(false));
  }
  return outcome;
}

}  // namespace

StewardClient::StewardClient(Scheduler& scheduler, const SubmissionRecord& record, Options options)
    : scheduler_(scheduler),
      job_(record.job),
      id_(record.id),
      options_(std::move(options)),
      next_post_(loop_.timer([this] { post_all(); })) {
  const auto on_start_problems = [this](std::vector<StartProblem> start_problems) {
    start_problems_ = std::move(start_problems);
    review_start_problems();
  };
  const auto on_end = [this](std::string cause) {
    ended_ = std::move(cause);
    wake();
  };
  subscription_ = scheduler.follow(
      loop_, job_, id_,
      {[this](std::string_view line) { on_line(line); }, on_start_problems, on_end});
}

bool StewardClient::await(const std::function<bool()>& condition, std::optional<Duration> limit) {
  run_until([&] { return condition() || outcome_ || ended_ || timed_out_problem_; }, limit);
  return condition();
}

void StewardClient::await_end() {
  run_until([this] { return ended_.has_value(); }, kEndLimit);
}

void StewardClient::run_until(const std::function<bool()>& condition,
                              std::optional<Duration> limit) {
  bool is_overdue = false;
  const auto timer = loop_.timer([&] {
    is_overdue = true;
    wake();
  });
  if (limit) timer->start(*limit);
  while (!condition() && !is_overdue) loop_.run();
}

std::string StewardClient::send(const StewardRequest& request) {
  std::string name = "order-" + io::to_hex(io::random_bytes(6));
  unanswered_[name] = request.to_text();
  next_post_->start({});
  return name;
}

std::optional<Outcome> StewardClient::answer(const std::string& request) const {
  const auto found = answers_.find(request);
  return found == answers_.end() ? std::nullopt : std::optional(found->second);
}

Outcome StewardClient::why_no_answer() const {
  if (timed_out_problem_) return {timed_out_problem_->status, timed_out_problem_->cause};
  if (ended_ && last_other_line_.empty()) return {Status::kUnavailable, *ended_};
  if (ended_)
    return {Status::kFailed, fmt::format("{}; its last words: {}", *ended_, last_other_line_)};
  return {Status::kUnavailable, fmt::format("the steward of job {} does not answer{}{}", job_,
                                            posting_error_.empty() ? "" : ": ", posting_error_)};
}

void StewardClient::ignore_start_problems() {
  enforces_start_timeout_ = false;
  timed_out_problem_.reset();
  start_timer_.reset();
}

void StewardClient::on_line(std::string_view line) {
  constexpr std::string_view kStamp = R"(,"journal":)";
  const size_t stamp = line.rfind(kStamp);
  const auto event = coord::Event::parse(line);
  if (!event || stamp == std::string_view::npos) {
    last_other_line_ = line.substr(0, line.find_last_not_of("\r\n") + 1);
    return;
  }
  try {
    const size_t begin = stamp + kStamp.size();
    const auto entry = nlohmann::json::parse(line.substr(begin, line.rfind('}') - begin));
    if (entry.at(0) != kJournalFormat) {
      ended_ = fmt::format("the cluster's bsp-run writes journal format {}, and this one reads {}",
                           entry.at(0).dump(), kJournalFormat);
      return wake();
    }
    uint64_t& read = lines_read_[entry.at(1)];
    if (entry.at(2) <= read) return;
    read = entry.at(2);
    // A new steward may have a new mailbox.
    if (read == 1) next_post_->start({});
    on_event(*event);
    if (options_.on_event) options_.on_event(*event, fmt::format("{}}}\n", line.substr(0, stamp)));
  } catch (const nlohmann::json::exception&) {
    // An app may print what it likes.
    return;
  }
}

void StewardClient::on_event(const coord::Event& event) {
  const auto* waiting = event.as<event::Waiting>();
  const auto* wanting = event.as<event::Wanting>();
  steward_waits_for_ = waiting != nullptr ? waiting->cause : "";
  wanted_file_ = wanting != nullptr ? wanting->file : "";
  if (const auto* finished = event.as<event::Finished>()) {
    outcome_ = outcome_of(*finished);
    has_state_ = finished->has_state.value_or(true);
  } else if (const auto* answer = event.as<event::Answer>()) {
    if (unanswered_.erase(answer->order) > 0)
      answers_[answer->order] = {answer->status, answer->message};
  } else if (const auto* started = event.as<event::Started>()) {
    started_.insert(started->role);
  } else if (event.is<event::Committed>()) {
    started_.insert({kSteward, kMaster, kWorker});
  }
  const bool is_idle = event.is<event::Waiting, event::Wanting>();
  has_begun_ = has_begun_ || !is_idle;
  if (!is_idle && !event.is<event::Planning, event::Finished>() &&
      !std::exchange(is_admitted_, true)) {
    start_timer_.reset();
  }
  if (!wanted_file_.empty()) next_post_->start({});
  review_start_problems();
  wake();
}

// Once a role has had a process, the job gets on without the rest, or gives up by itself.
void StewardClient::review_start_problems() {
  std::vector<StartProblem> present = start_problems_;
  if (!steward_waits_for_.empty())
    present.push_back({kSteward, Status::kUnavailable, steward_waits_for_});
  if (!wanted_file_.empty() && !posting_error_.empty())
    present.push_back(
        {kSteward, Status::kUnavailable, "cannot send the plugin: " + posting_error_});
  if (outcome_) present.clear();
  blocking_.reset();
  std::set<std::string> roles;
  for (const StartProblem& problem : present) {
    // From then on, the steward itself tells of deaths.
    if (problem.status == Status::kFailed && problem.role != kSteward &&
        started_.contains(problem.role)) {
      continue;
    }
    // What holds up the steward nearly always holds up the others too.
    const bool is_news = roles.empty() && !reported_roles_.contains(problem.role);
    if (is_news && options_.notice) options_.notice(problem.cause);
    roles.insert(problem.role);
    // Masters and workers can wait for as long as the steward needs to admit the job.
    const bool blocks =
        problem.role == kSteward ? !is_admitted_ : is_admitted_ && !started_.contains(problem.role);
    if (blocks && problem.affects_all && (!blocking_ || problem.may_have_run)) blocking_ = problem;
  }
  reported_roles_ = std::move(roles);
  if (!blocking_ || !enforces_start_timeout_) return start_timer_.reset();
  if (start_timer_) return;
  start_timer_ = loop_.timer([this] {
    timed_out_problem_ = blocking_;
    wake();
  });
  start_timer_->start(options_.start_timeout);
}

void StewardClient::post_all() {
  const bool owes_library = !wanted_file_.empty() && !options_.library.empty() &&
                            wanted_file_ == plugin_file_name(options_.library);
  if (outcome_ || (unanswered_.empty() && !owes_library)) return;
  try {
    if (owes_library) scheduler_.post(job_, id_, wanted_file_, options_.library);
    // Until the steward has been heard, there may be no mailbox.
    for (const auto& [name, request] : unanswered_) {
      if (!lines_read_.empty()) scheduler_.post(job_, id_, name, request);
    }
    posting_error_.clear();
  } catch (const Error& error) {
    posting_error_ = error.what();
  }
  review_start_problems();
  next_post_->start(kRepostInterval);
}

}  // namespace bsp::deploy
