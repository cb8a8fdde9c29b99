// Single spans of work, for --trace. Without it, each costs a load and a branch.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace bsp::io {

struct Span {
  enum class Kind {
    kRound,
    kUpdate,
    kStage,
    kLoad,
    kSurvey,
    kCompute,
    kWrite,
    kSave,
    kSend,
    kReceive
  };

  Kind kind = Kind::kRound;
  uint64_t step = 0;
  uint32_t subject = 0;  // A round's proto::Phase, a partition, or a proto::Message::KindCase.
  uint64_t bytes = 0;
  uint64_t message = 0;  // The same number where it is sent and where it is received.
  double begin_us = 0;   // Unix time.
  double end_us = 0;
};

class SpanSink {
 public:
  // From any thread.
  virtual void record(const Span& span) = 0;

 protected:
  ~SpanSink() = default;
};

// Set once, and never destroyed.
inline std::atomic<SpanSink*> span_sink = nullptr;

// Records its own lifetime.
class Traced {
 public:
  Traced() = default;
  explicit Traced(const Span& span) : sink_(span_sink) {
    if (sink_ == nullptr) return;
    span_ = span;
    span_.begin_us = now_us();
  }
  Traced(const Traced&) = delete;
  ~Traced() {
    if (sink_ == nullptr) return;
    span_.end_us = now_us();
    sink_->record(span_);
  }

 private:
  static double now_us() {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::micro>(now).count();
  }

  SpanSink* sink_ = nullptr;
  Span span_;
};

}  // namespace bsp::io
