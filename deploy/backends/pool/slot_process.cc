#include "deploy/backends/pool/slot_process.h"

#include "deploy/process/memory_file.h"
#include "deploy/process/program.h"

namespace bsp::deploy::pool {
namespace {

// By then, the job that took the last ones has started and no longer needs the cores.
constexpr Duration kRefillDelay = 200ms;
constexpr Duration kRetryDelay = 5s;

}  // namespace

SlotProcess::SlotProcess(io::UvLoop& loop, Child::Handlers handlers)
    : handlers_(std::move(handlers)), input_(memory_file("")) {
  const auto pass_to = [](const std::function<void(std::string_view)>& handler) {
    return [&handler](std::string_view bytes) {
      if (handler) handler(bytes);
    };
  };
  const auto exited = [this](int status) { std::exchange(handlers_.exited, nullptr)(status); };
  // The assignment holds the job's secret, so it is on no command line and no disk.
  Command command = Program::current().command("slot");
  command.input = input_.path();
  child_ = std::make_unique<Child>(
      loop, command,
      Child::Handlers{pass_to(handlers_.said), exited, pass_to(handlers_.printed),
                      pass_to(handlers_.logged)});
}

void SlotProcess::assign(const wire::Assignment& assignment, Child::Handlers handlers) {
  std::exchange(input_, {}).write(assignment.SerializeAsString());
  handlers_ = std::move(handlers);
  child_->send_byte();
}

Spares::Spares(io::UvLoop& loop, uint32_t count)
    : loop_(loop), count_(count), refill_(loop.timer([this] { refill(); })) {
  refill();
}

std::unique_ptr<SlotProcess> Spares::take() {
  refill_->start(kRefillDelay);
  if (ready_.empty()) return std::make_unique<SlotProcess>(loop_, Child::Handlers());
  auto spare = std::move(ready_.front());
  ready_.pop_front();
  return spare;
}

void Spares::refill() {
  while (ready_.size() < count_) {
    const auto place = ready_.emplace(ready_.end());
    const auto drop = [this, place](int) {
      ready_.erase(place);
      refill_->start(kRetryDelay);
    };
    try {
      *place = std::make_unique<SlotProcess>(loop_, Child::Handlers{.exited = drop});
    } catch (const Error&) {
      // The job that needs a process will meet the same error, and be told.
      return drop(0);
    }
  }
}

}  // namespace bsp::deploy::pool
