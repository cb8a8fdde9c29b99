#pragma once

#include <list>
#include <set>

#include "deploy/backends/cluster/journal.h"
#include "deploy/backends/cluster/member_links.h"
#include "deploy/backends/cluster/steward.h"
#include "deploy/job/run_client.h"
#include "runtime/process/event_log.h"
#include "deploy/backends/cluster/mailbox.h"

namespace bsp::deploy {

// What a steward does once its run has been admitted: it passes events on, carries out requests,
// stores the outcome that the supervisor decides, and tidies up.
class StewardRun {
 public:
  StewardRun(io::UvLoop& loop, RunClient& client, const StewardOptions& options,
             const std::string& address, Journal& journal);

  // `job` is that event, if this steward has admitted the run.
  coord::Task<Outcome> run(const event::Job* job);
  void on_request(const std::string& id, const StewardRequest& request);
  // After run(): no later submission has any use for the run's znodes.
  bool has_nothing_to_resume() const { return has_nothing_to_resume_; }

 private:
  void spawn(coord::Task<> task);
  coord::Task<bool> is_ours();
  coord::Task<> publish_address();
  coord::Task<> set_deadline();
  coord::Task<> expect_a_leader();
  coord::Task<> close_at_end();
  coord::Task<> close(Outcome outcome);
  coord::Task<> clean_up(Outcome outcome);

  coord::Task<> answer(std::string id, StewardRequest request);
  coord::Task<std::string> carry_out(StewardRequest request);
  coord::Task<> check_input();

  void on_event(const coord::Event& event, std::string_view line);
  void pass_on_progress(event::Progress progress, double time, size_t bytes);
  void log(const coord::Event& event);

  io::UvLoop& loop_;
  RunClient& client_;
  const StewardOptions& options_;
  Journal& journal_;
  runtime::EventLog segment_{-1};
  MemberLinks member_links_;
  Supervisor& supervisor_ = member_links_.supervisor();
  std::set<std::string> requests_seen_;
  // For `status`, since a journal may have lost its start.
  struct {
    std::string job;
    std::string commit;
    std::string sample;
  } newest_;
  Time next_progress_at_{};
  bool is_over_ = false;
  bool has_nothing_to_resume_ = false;
  std::list<coord::Fiber> fibers_;
};

}  // namespace bsp::deploy
