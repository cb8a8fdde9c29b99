#include "deploy/backends/cluster/ticket.h"

#include <fmt/core.h>

#include "coordinator/control/run_admin.h"
#include "runtime/telemetry/event_lines.h"

namespace bsp::deploy {
namespace {

using coord::Op;
using coord::Task;

constexpr char kVerdict[] = "-verdict";
constexpr int kRemovedAtOnce = 16;

}  // namespace

Ticket::Ticket(RunClient& client, const std::string& submission)
    : tree_(client.tree()),
      folder_(client.job_name().substr(0, client.job_name().rfind('/')) + "/.tickets"),
      name_(io::to_hex(
          client.secret().seal("ticket " + client.job_name() + " " + submission).substr(0, 16))) {}

Task<Ticket::Contents> Ticket::read(coord::Signal* changed) {
  const coord::Reply spec = co_await tree_.get(folder_ + "/" + name_, changed);
  const coord::Reply stored_outcome = co_await tree_.get(folder_ + "/" + name_ + kVerdict, changed);
  Contents contents;
  if (spec.ok()) {
    contents.spec = coord::parse<proto::Spec>(spec.data);
    coord::check_format(contents.spec->format(), tree_.path(folder_ + "/" + name_));
  }
  if (stored_outcome.ok())
    contents.outcome = from_stored(coord::parse<proto::Outcome>(stored_outcome.data));
  co_return contents;
}

Task<> Ticket::admit(const proto::Spec& spec) {
  return create(coord::ops(Op::create(folder_ + "/" + name_, spec.SerializeAsString())));
}

Task<> Ticket::close(Outcome outcome) {
  outcome.message.resize(std::min(outcome.message.size(), coord::kChunkBytes));
  const std::string path = folder_ + "/" + name_;
  // Others cannot read a ticket, but they can list this date.
  return create(coord::ops(Op::create(path + kVerdict, to_stored(outcome).SerializeAsString()),
                           Op::create(fmt::format("{}@{:.0f}", path, runtime::unix_seconds()))));
}

Task<> Ticket::create(std::vector<Op> nodes) {
  for (;;) {
    const coord::Reply reply = co_await tree_.write_with_retry(nodes);
    if (reply.code != coord::Reply::Code::kNoNode) co_return;
    co_await coord::make_shared_parents(tree_, folder_);
  }
}

Task<> Ticket::remove_old() {
  const std::vector<std::string> names = co_await tree_.list(folder_);
  int left = kRemovedAtOnce;
  for (const std::string& name : names) {
    const size_t at = name.find('@');
    if (at == std::string::npos) continue;
    const double age = runtime::unix_seconds() - std::strtod(name.c_str() + at + 1, nullptr);
    if (age < to_seconds(kRememberedFor)) continue;
    const std::vector<std::string> parts{name.substr(0, at), name.substr(0, at) + kVerdict, name};
    for (const std::string& part : parts) {
      const auto remove = coord::ops(Op::remove(folder_ + "/" + part));
      co_await tree_.write_with_retry(remove);
    }
    if (--left == 0) break;
  }
}

}  // namespace bsp::deploy
