#include "deploy/pool/contacts.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "io/cipher.h"
#include "runtime/watch/text.h"

namespace bsp::deploy::pool {
namespace {

using wire::Note;

constexpr size_t kSampleForEachWorker = 8;  // As many as the prober asks before its first alarm.
constexpr Duration kSampleServesFor = 40ms;
constexpr Duration kIdleLimit = 2s;
constexpr Duration kFirstShunning = 500ms;
constexpr Duration kLongestShunning = 8s;
constexpr Duration kForgivenAfter = 10min;
constexpr uint32_t kMostFaults = 3;
// Each shows the agent that the launcher is alive, however slow the link.
constexpr size_t kPieceBytes = size_t{256} << 10;

uint64_t divide_up(uint64_t wanted, uint64_t each) {
  return wanted == 0 ? 1 : (wanted - 1) / std::max<uint64_t>(each, 1) + 1;
}

}  // namespace

Contacts::Contacts(io::UvLoop& loop, const JobRequest& request, const JobOptions& options,
                   const wire::Assignment& assignment, Hooks hooks)
    : loop_(loop),
      request_(request),
      options_(options),
      job_(assignment.job()),
      assignment_(assignment.SerializeAsString()),
      hooks_(std::move(hooks)),
      directory_(loop, options.access) {
  follower_.emplace(follow_directory(),
                    [this](const std::exception_ptr& thrown) { hooks_.failed(to_error(thrown)); });
}

coord::Task<> Contacts::follow_directory() {
  // To read a whole large pool would take as long as the rest of a job's start.
  const size_t sample = kSampleForEachWorker * std::max(request_.workers, 1U);
  Directory::Agents listed;
  co_await directory_.read(&listed, nullptr, sample);
  take_stock(listed);
  if (!places().empty()) co_await coord::sleep(loop_, kSampleServesFor);
  for (;;) {
    co_await directory_.read(&listed, &stale_);
    has_read_ = true;
    take_stock(listed);
    co_await stale_.wait();
  }
}

void Contacts::take_stock(const Directory::Agents& listed) {
  std::set<std::string> known;
  for (auto& [agent, contact] : contacts_) {
    contact.is_listed = listed.contains(contact.facts.id());
    known.insert(contact.facts.id());
  }
  // One whose session has expired may still have our workers.
  std::erase_if(contacts_,
                [](const auto& each) { return !each.second.is_listed && !each.second.channel; });
  for (const auto& [id, facts] : listed) {
    if (!known.contains(id)) contacts_.emplace(++last_agent_, appraise(facts));
  }
  hooks_.changed();
}

Contacts::Contact Contacts::appraise(const wire::Registration& facts) const {
  const runtime::ProcessOptions& worker = request_.process;
  const uint64_t for_threads = divide_up(worker.threads, facts.slot_threads());
  const uint64_t for_memory = divide_up(worker.memory, facts.slot_memory());
  Contact contact{facts, static_cast<uint32_t>(std::max(for_threads, for_memory))};
  if (for_threads > facts.slots())
    contact.misfit = fmt::format("has no room for --threads {}", worker.threads);
  if (for_memory > facts.slots())
    contact.misfit = "has no room for --memory " + watch::size_text(worker.memory);
  for (const std::string& label : options_.labels) {
    if (std::ranges::count(facts.labels(), label) == 0) contact.misfit = "lacks the label " + label;
  }
  if (facts.protocol() != kProtocol) {
    contact.misfit =
        fmt::format("speaks protocol {}, and this bsp-run {}", facts.protocol(), kProtocol);
  }
  return contact;
}

std::map<Contacts::Agent, uint32_t> Contacts::places() const {
  std::map<Agent, uint32_t> places;
  for (const auto& [agent, contact] : contacts_) {
    if (contact.is_listed && contact.misfit.empty() && !contact.is_closing && !contact.shunned)
      places[agent] = contact.facts.slots() / contact.slots;
  }
  return places;
}

std::string Contacts::why_none() const {
  const Access& pool = options_.access;
  if (!has_read_) return fmt::format("ZooKeeper at {} does not answer", pool.zk);
  if (contacts_.empty())
    return fmt::format("pool {} has no agents at {}; `bsp-run pool` starts one", pool.name,
                       pool.zk);
  const auto suits = [](const auto& each) { return each.second.misfit.empty(); };
  if (std::ranges::any_of(contacts_, suits)) {
    return fmt::format("no agent of pool {} answers{}{}", pool.name, last_loss_.empty() ? "" : ": ",
                       last_loss_);
  }
  const Contact& first = contacts_.begin()->second;
  return fmt::format("no agent of pool {} suits the job: {} {}", pool.name, name_of(first.facts),
                     first.misfit);
}

void Contacts::blame(Agent agent, const Outcome& fault) {
  Contact& contact = contacts_.at(agent);
  // Several workers may meet the same fault at once.
  const bool is_news = !contact.shunned;
  if (is_news) shun(contact, "has failed: " + fault.message);
  if (fault.status != Status::kBadInput && (!is_news || ++contact.faults < kMostFaults)) return;
  contact.misfit = "has failed: " + fault.message;
  last_fault_ = {fault.status, fmt::format("no agent can run the job; {} {}",
                                           name_of(contact.facts), contact.misfit)};
}

std::optional<Outcome> Contacts::final_fault() const {
  if (!last_fault_ || !has_read_ || contacts_.empty()) return std::nullopt;
  const auto suits = [](const auto& each) { return each.second.misfit.empty(); };
  return std::ranges::any_of(contacts_, suits) ? std::nullopt : last_fault_;
}

void Contacts::send(Agent agent, const Note& note) {
  Contact& contact = contacts_.at(agent);
  if (!contact.channel && note.kind() != Note::RESERVE) return;
  if (!contact.channel) dial(agent);
  if (note.kind() == Note::LAUNCH && !std::exchange(contact.has_assignment, true)) {
    const std::string sealed =
        io::encrypt(assignment_, directory_.assignment_key(contact.facts.id()));
    for (size_t at = 0; at < sealed.size(); at += kPieceBytes)
      contact.channel->send(
          note_of(Note::ASSIGN, 0, 0, std::string_view(sealed).substr(at, kPieceBytes)));
  }
  contact.channel->send(note);
  if (note.kind() == Note::CANCEL) contact.hang_up->start(kIdleLimit);
}

void Contacts::dial(Agent agent) {
  Contact& contact = contacts_.at(agent);
  const Duration patience(request_.settings.peer_timeout_us());
  contact.channel = Channel::dial(loop_, directory_, contact.facts, patience,
                                  {[this, agent](const Note& note) { hear(agent, note); },
                                   [this, agent](const std::string& fate) { lose(agent, fate); }});
  contact.hang_up = loop_.timer([this, agent, &contact] {
    if (!hooks_.is_in_use(agent)) disconnect(contact);
  });
  Note hello = note_of(Note::HELLO);
  wire::Caller& caller = *hello.mutable_caller();
  caller.set_protocol(kProtocol);
  caller.set_job(job_);
  caller.set_user(options_.user);
  caller.set_priority(options_.priority);
  caller.set_slots(contact.slots);
  caller.set_beat_us((patience / 4).count());
  contact.channel->send(hello);
}

void Contacts::hear(Agent agent, const Note& note) {
  Contact& contact = contacts_.at(agent);
  if (note.kind() == Note::REFUSAL) {
    if (note.number() != 0) blame(agent, {Status::kSurroundings, "it " + note.bytes()});
    return lose(agent, note.bytes());
  }
  if (note.kind() == Note::WELCOME) {
    contact.channel->beat_every(Duration(note.number()));
    contact.has_answered = true;
    return hooks_.changed();
  }
  if (note.kind() == Note::CLOSING) {
    contact.is_closing = true;
    hooks_.changed();
  }

  if (note.kind() == Note::ENDED) contact.hang_up->start(kIdleLimit);
  hooks_.heard(agent, note);
}

void Contacts::lose(Agent agent, const std::string& fate) {
  Contact& contact = contacts_.at(agent);
  disconnect(contact);
  shun(contact, fate);
  hooks_.changed();
  hooks_.lost(agent, fate);
}

// It may be dead, or only cut off for a while: ZooKeeper is asked again before it is.
void Contacts::shun(Contact& contact, const std::string& cause) {
  last_loss_ = fmt::format("{} {}", name_of(contact.facts), cause);
  if (loop_.now() - std::exchange(contact.shunned_at, loop_.now()) > kForgivenAfter) {
    contact.shunned_for = {};
    contact.faults = 0;
  }
  contact.shunned_for = std::clamp(2 * contact.shunned_for, kFirstShunning, kLongestShunning);
  contact.shunned = loop_.timer([this, &contact] {
    contact.shunned.reset();
    stale_.notify();
  });
  contact.shunned->start(contact.shunned_for);
}

void Contacts::disconnect(Contact& contact) {
  contact.channel.reset();
  contact.hang_up.reset();
  contact.has_answered = contact.has_assignment = false;
}

}  // namespace bsp::deploy::pool
