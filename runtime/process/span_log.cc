#include "runtime/process/span_log.h"

#include <unistd.h>

#include "coordinator/protocol/events_from_proto.h"
#include "runtime/process/process.h"

namespace bsp::runtime {
namespace {

using Kind = io::Span::Kind;

constexpr double kLongSpanUs = 10'000;
constexpr uint64_t kMostShortSpans = 500'000;
constexpr size_t kMostInOneEvent = 512;

// By the step's number, so that all processes choose the same ones.
bool is_traced_whole(uint64_t step) { return step <= 1000 || step % 10'000 < 10; }

}  // namespace

void SpanLog::record(const io::Span& span) {
  const bool is_long = span.end_us - span.begin_us >= kLongSpanUs || span.kind == Kind::kStage;
  const bool is_master = member_.role() == proto::Member::MASTER;
  // Where the process is about to wait, and may be ended before it records any more.
  const bool ends_work =
      is_master ? span.kind == Kind::kRound || span.kind == Kind::kStage : span.kind == Kind::kSend;
  const std::lock_guard lock(mutex_);
  if (is_long || (is_traced_whole(span.step) && ++short_spans_ <= kMostShortSpans)) {
    thread_local const double kThisThread = gettid();
    numbers_.insert(numbers_.end(),
                    {static_cast<double>(span.kind), kThisThread, span.begin_us, span.end_us,
                     static_cast<double>(span.step), static_cast<double>(span.subject),
                     static_cast<double>(span.bytes), static_cast<double>(span.message)});
  }
  if (numbers_.empty() || !(is_long || ends_work || numbers_.size() >= kMostInOneEvent * kColumns))
    return;
  events_.emit(event::Spans{role_name(member_.role()), coord::process_of(member_),
                            std::exchange(numbers_, {})});
}

}  // namespace bsp::runtime
