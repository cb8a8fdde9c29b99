// transcript FILE...             checks that each file is what the protocol does.
// transcript --rewrite FILE...   writes what it does into each file. Review the diff.
//
// A transcript drives a real Leader and real Workers by hand. A line that starts with "> " is a
// command, and the indented lines below it are what followed. Messages are shown as they arrive.
//
//   job PARTITIONS STEPS [stateful] [commit-each]   The job of counting_app.h.
//   elect             A new leader starts from the newest commit. All links break.
//   connect W...      A worker joins the leader. It is started if it does not run.
//   disconnect W...   Its link breaks, and what was on the way is lost.
//   kill W...         Its process dies.
//   leave W...        It asks to leave, as on SIGTERM.
//   delay W...        What it sends stays on the way, until `undelay`.
//   undelay W...
//   run [STEP]        Delivers messages until none is left, or the leader has finished that step.
//   commit            The oldest commit under way is stored, and the leader is told.
//   commit unanswered It is stored, but the leader is not told.
//   lose-checkpoint   The files of the newest commit disappear.
//   wait MS           Time passes. It stands still otherwise.
//   quiet COMMAND     Shows only what the leader does, and no messages or events.
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "coordinator/protocol/leader/leader.h"
#include "coordinator/protocol/worker/worker.h"
#include "tests/protocol/counting_app.h"

namespace bsp::coord {
namespace {

using proto::Message;

const std::string kLeader = "leader";

std::string describe(const proto::Round& round) {
  std::string text = fmt::format("epoch {} step {}", round.epoch(), round.step());
  if (round.attempt() > 0) text += fmt::format(" attempt {}", round.attempt());
  if (round.generation() > 0) text += fmt::format(" generation {}", round.generation());
  return round.phase() == proto::SAVE ? text + " (save)" : text;
}

template <class Pairs>
std::string listed(const Pairs& pairs) {
  PartitionSet partitions;
  partitions.read_from(pairs, UINT32_MAX);
  return "[" + partitions.to_string() + "]";
}

std::string describe(const proto::Holdings& holdings) {
  return "loaded " + listed(holdings.loaded()) + (holdings.leaving() ? ", leaving" : "");
}

// The partitions that a message of a round is about.
std::string subject_of(const Message& message) {
  if (message.has_open()) return listed(message.open().partitions());
  if (message.has_ask()) return listed(message.ask().partitions());
  if (message.has_withdraw()) return listed(message.withdraw().pairs());
  if (message.has_failure()) return listed(message.failure().abandoned());
  if (message.has_mail()) return listed(message.mail().finished());
  if (message.has_saved()) return listed(message.saved().partitions());
  return listed(message.result().nodes());
}

std::string describe(const Message& message) {
  std::string name(message_name(message.kind_case()));
  if (message.has_release()) return name;
  if (message.has_join()) return name + " " + describe(message.join().holdings());
  if (message.has_holdings()) return name + " " + describe(message.holdings());
  if (message.has_lease()) return name + " " + listed(message.lease().pairs());
  if (message.has_partition_map())
    return fmt::format("{} of generation {}", name, message.round().generation());
  return fmt::format("{} {} in {}", name, subject_of(message), describe(message.round()));
}

// The processes of one job, and what is on the way between them.
class Script final : LeaderActions {
 public:
  // Returns what followed, as indented lines.
  std::string execute(const std::string& line) {
    std::istringstream in(line);
    std::deque<std::string> words(std::istream_iterator<std::string>(in), {});
    is_quiet_ = words.at(0) == "quiet";
    if (is_quiet_) words.pop_front();
    const std::string command = words.at(0);
    words.pop_front();
    execute(command, words);
    return std::exchange(output_, {});
  }

 private:
  // A message, or a worker's own task, which goes from it to itself.
  struct Pending {
    std::string from;
    std::string to;
    io::Callback arrive;
  };

  struct Process final : WorkerActions {
    Process(Script& owner, std::string own_name)
        : script(owner),
          name(std::move(own_name)),
          app(make_counting_worker(script.shape_, script.files_)),
          worker(*app, *this, activity_timer, /*threads=*/1, script.spec_) {}

    Time now() override { return script.now_; }
    void send(const Message& message, const io::Payload& payload) override {
      if (session) script.transmit(name, kLeader, message, payload);
    }
    void send_to_peer(const proto::Address& peer, const Message& message,
                      const io::Payload& payload) override {
      script.transmit(name, peer.host(), message, payload);
    }
    void run(io::Callback work, io::Callback done) override {
      script.pending_.push_back({name, name, std::move(work)});
      script.pending_.push_back({name, name, std::move(done)});
    }
    void run_blocking(io::Callback work, io::Callback done) override { run(work, done); }
    bool congested() override { return false; }
    void wake_by(Time) override {}  // `wait` wakes everybody.
    void released() override { script.print(name + ": may exit"); }

    Script& script;
    const std::string name;
    std::optional<WorkerId> session;
    const std::unique_ptr<WorkerApp> app;
    ActivityTimer activity_timer{Time()};
    Worker worker;
  };

  void execute(const std::string& command, const std::deque<std::string>& words) {
    if (command == "job") return define_job(words);
    if (command == "elect") return elect();
    if (command == "run") return run(words.empty() ? UINT64_MAX : std::stoull(words[0]));
    if (command == "commit") return store_commit(/*is_answered=*/words.empty());
    if (command == "lose-checkpoint") return lose_checkpoint();
    if (command == "wait") return wait(std::stoi(words.at(0)) * 1ms);
    if (words.empty()) throw std::invalid_argument("no such command: " + command);
    for (const std::string& name : words) execute_on_worker(command, name);
  }

  void execute_on_worker(const std::string& command, const std::string& name) {
    if (command == "connect") {
      connect(processes_.try_emplace(name, *this, name).first->second);
    } else if (command == "disconnect") {
      disconnect(processes_.at(name));
    } else if (command == "kill") {
      disconnect(processes_.at(name));
      std::erase_if(pending_, [&](const Pending& each) { return each.to == name; });
      processes_.erase(name);
    } else if (command == "leave") {
      processes_.at(name).worker.on_leave();
    } else if (command == "delay") {
      delayed_.insert(name);
    } else if (command == "undelay") {
      delayed_.erase(name);
    } else {
      throw std::invalid_argument("no such command: " + command);
    }
  }

  void define_job(const std::deque<std::string>& words) {
    shape_.partitions = std::stoul(words.at(0));
    shape_.is_stateful = std::ranges::count(words, "stateful") > 0;
    spec_.mutable_parameters()->set_step_limit(std::stoull(words.at(1)));
    spec_.mutable_settings()->set_commit_each(std::ranges::count(words, "commit-each") > 0);
  }

  std::optional<CommitData> newest_commit() const {
    return stored_.empty() ? std::nullopt : std::optional(stored_.back());
  }

  void elect() {
    leader_.reset();
    unstored_.clear();
    std::erase_if(pending_, [](const Pending& each) { return each.to == kLeader; });
    for (auto& [name, process] : processes_) disconnect(process);
    app_ = make_counting_master(shape_, [this](const std::string& line) { print(line); });
    LeaderActions& actions = *this;
    leader_.emplace(spec_, Epoch(++epoch_), proto::Member(), *app_, actions);
    leader_->on_start({.newest = newest_commit(), .failovers = static_cast<uint32_t>(epoch_ - 1)});
  }

  void connect(Process& process) {
    process.session = WorkerId(++sessions_);
    proto::Join join;
    join.set_epoch(epoch_);
    join.set_session(sessions_);
    join.mutable_member()->set_id(process.name);
    join.mutable_address()->set_host(process.name);
    process.worker.on_connected(join);
  }

  void disconnect(Process& process) {
    const auto session = std::exchange(process.session, std::nullopt);
    if (!session) return;
    std::erase_if(pending_, [&](const Pending& each) {
      return std::minmax(each.from, each.to) == std::minmax(kLeader, process.name);
    });
    process.worker.on_disconnected();
    if (leader_) leader_->on_lost(*session, WorkerLoss());
  }

  void transmit(const std::string& from, const std::string& to, const Message& message,
                const io::Payload& payload) {
    const auto arrive = [=, this] {
      if (to != kLeader && !processes_.contains(to)) return;
      if (!is_quiet_) print(fmt::format("{} -> {}: {}", from, to, describe(message)));
      if (to != kLeader) return processes_.at(to).worker.on_message(message, *payload);
      leader_->on_message(*processes_.at(from).session, message, payload);
    };
    pending_.push_back({from, to, arrive});
  }

  void run(uint64_t last_step) {
    const auto can_arrive = [this](const Pending& each) {
      return each.from == each.to || !delayed_.contains(each.from);
    };
    // The counting job's State is the number of finished steps.
    while (std::stoull(std::string(*app_->state())) < last_step) {
      const auto next = std::ranges::find_if(pending_, can_arrive);
      if (next == pending_.end()) return;
      const io::Callback arrive = std::move(next->arrive);
      pending_.erase(next);
      arrive();
    }
  }

  void store_commit(bool is_answered) {
    stored_.push_back(unstored_.at(0));
    unstored_.pop_front();
    const Step step = stored_.back().step();
    print(fmt::format("step {} is stored", step.value()));
    if (!is_answered) return;
    leader_->on_committed(step, /*busy=*/{});
    if (unstored_.empty()) leader_->on_commit_log_ready();
  }

  void lose_checkpoint() {
    for (const proto::ShardFile& file : stored_.back().progress.shard_files())
      files_.erase(file.name());
  }

  void wait(Duration length) {
    now_ += length;
    leader_->on_wake();
    for (auto& [name, process] : processes_) process.worker.on_wake();
  }

  void print(const std::string& line) { output_ += "    " + line + "\n"; }

  Time now() override { return now_; }
  void wake_by(Time) override {}
  void send(WorkerId to, const Message& message, const io::Payload& payload) override {
    const auto found = std::ranges::find_if(
        processes_, [to](const auto& entry) { return entry.second.session == to; });
    BSP_CHECK(found != processes_.end());
    transmit(kLeader, found->first, message, payload);
  }
  void emit(const Event& event) override {
    if (!is_quiet_) print("leader: event " + std::string(event.name()));
  }
  void commit(CommitData commit_data) override {
    print(fmt::format("leader: commits step {}", commit_data.progress.step()));
    unstored_.push_back(std::move(commit_data));
  }
  void discard(Step step) override {
    print(fmt::format("leader: discards the commit of step {}", step.value()));
    stored_.pop_back();
    pending_.push_back(
        {kLeader, kLeader, [this] { leader_->on_commit_discarded(newest_commit()); }});
  }
  void publish(proto::Ending, std::optional<proto::Progress>) override {
    print("leader: publishes the output");
  }
  void fail(const Failure& failure) override { print("leader: fails: " + failure.message()); }

  proto::Spec spec_;
  JobShape shape_;
  Time now_{};
  int32_t epoch_ = 0;
  uint64_t sessions_ = 0;
  CheckpointFiles files_;
  std::vector<CommitData> stored_;
  std::deque<CommitData> unstored_;
  std::unique_ptr<MasterApp> app_;
  std::optional<Leader> leader_;
  std::map<std::string, Process> processes_;
  std::deque<Pending> pending_;
  std::set<std::string> delayed_;
  bool is_quiet_ = false;
  std::string output_;
};

// The transcript with its comments and commands, and with what follows each command now.
std::string replay(const std::string& transcript) {
  Script script;
  std::string replayed;
  std::istringstream in(transcript);
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with(" ")) replayed += line + "\n";
    if (line.starts_with("> ")) replayed += script.execute(line.substr(2));
  }
  return replayed;
}

bool check(const std::string& path, bool rewrites) {
  std::ifstream in(path);
  if (!in) throw std::invalid_argument("cannot read " + path);
  const std::string expected(std::istreambuf_iterator<char>(in), {});
  const std::string actual = replay(expected);
  if (actual == expected) return true;
  if (rewrites) return static_cast<bool>(std::ofstream(path) << actual);
  const auto differs = std::ranges::mismatch(expected, actual).in1;
  fmt::print("{}\n{}:{}: the protocol now does as shown above; if it should, use --rewrite\n",
             actual, path, 1 + std::count(expected.begin(), differs, '\n'));
  return false;
}

}  // namespace
}  // namespace bsp::coord

int main(int argc, char** argv) try {
  const bool rewrites = argc > 1 && std::string_view(argv[1]) == "--rewrite";
  const int first = rewrites ? 2 : 1;
  if (first >= argc) throw std::invalid_argument("usage: transcript [--rewrite] FILE...");
  bool all_match = true;
  for (int i = first; i < argc; ++i) all_match &= bsp::coord::check(argv[i], rewrites);
  return all_match ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
