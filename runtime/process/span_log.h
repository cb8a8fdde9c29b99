#pragma once

#include <mutex>
#include <vector>

#include "coordinator/events/event.h"
#include "io/base/trace.h"
#include "proto/stored.pb.h"

namespace bsp::runtime {

// Sends a process's spans to its launcher, as `spans` events. See docs/formats.md.
class SpanLog final : public io::SpanSink {
 public:
  // The numbers of one span, in order.
  enum Column { kKind, kThread, kBegin, kEnd, kStep, kSubject, kBytes, kMessage, kColumns };

  SpanLog(coord::EventSink& events, proto::Member member)
      : events_(events), member_(std::move(member)) {}

  void record(const io::Span& span) override;

 private:
  coord::EventSink& events_;
  const proto::Member member_;
  std::mutex mutex_;
  std::vector<double> numbers_;
  uint64_t short_spans_ = 0;
};

}  // namespace bsp::runtime
