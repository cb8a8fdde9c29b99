#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "io/base/payload.h"

namespace bsp::io {

// A lock-free queue of frames from one writer to one reader, laid out for memory that two processes
// share. Zeroed memory, such as a new memory file, is an empty queue.
//
// Frames that do not fit go through a socket instead. Each frame here records how many went that
// way before it, so the reader can keep all of them in order.
class FrameQueue {
 public:
  // The writer's side. False if the frame is too large, or the queue is full.
  bool push(uint64_t socket_frames_sent, std::string_view header, std::string_view payload);
  // After push(): true once for each time that the reader has gone to sleep.
  bool must_wake_reader() { return !reader_is_awake_.load() && !reader_is_awake_.exchange(true); }
  void set_socket_frames_sent(uint64_t count) {
    socket_frames_sent_.store(count, std::memory_order_relaxed);
  }

  enum class Popped { kNothing, kFrames, kDamaged };

  // The reader's side. Calls on_frame(header, payload) for the frames that are here now, and stops
  // at one that follows a socket frame which the reader has not yet received.
  template <class OnFrame>
  Popped pop_all(uint64_t socket_frames_received, OnFrame on_frame);
  // A reader that is awake pops again without being woken. Pop once more after going to sleep.
  void set_reader_awake(bool awake) {
    if (reader_is_awake_.load() != awake) reader_is_awake_.store(awake);
  }
  uint64_t socket_frames_sent() const {
    return socket_frames_sent_.load(std::memory_order_relaxed);
  }

 private:
  static constexpr size_t kBytes = kMinSharedBytes * 4;
  static constexpr size_t kCacheLine = 64;

  // Starts on a cache line, and never runs over the end of `bytes_`.
  struct Record {
    uint64_t after_socket_frames;
    uint32_t header_size;  // kSkip: the next record is at the start of `bytes_`.
    uint32_t payload_size;

    static constexpr uint32_t kSkip = UINT32_MAX;
    uint64_t size() const {
      return (sizeof(Record) + uint64_t{header_size} + payload_size + kCacheLine - 1) &
             ~(kCacheLine - 1);
    }
  };

  alignas(kCacheLine) std::atomic<uint64_t> written_;
  std::atomic<uint64_t> socket_frames_sent_;
  alignas(kCacheLine) std::atomic<uint64_t> taken_;
  std::atomic<bool> reader_is_awake_;
  alignas(kCacheLine) std::array<char, kBytes> bytes_;
};

inline bool FrameQueue::push(uint64_t socket_frames_sent, std::string_view header,
                             std::string_view payload) {
  if (header.size() + payload.size() > kMinSharedBytes + kMinSharedBytes / 4) return false;
  const Record record{socket_frames_sent, static_cast<uint32_t>(header.size()),
                      static_cast<uint32_t>(payload.size())};
  uint64_t position = written_.load(std::memory_order_relaxed);
  const uint64_t to_end = kBytes - position % kBytes;
  const uint64_t skipped = record.size() > to_end ? to_end : 0;
  if (position + skipped + record.size() - taken_.load(std::memory_order_acquire) > kBytes)
    return false;
  if (skipped > 0) {
    const Record skip{socket_frames_sent, Record::kSkip, 0};
    std::memcpy(&bytes_[position % kBytes], &skip, sizeof skip);
    position += skipped;
  }
  char* at = &bytes_[position % kBytes];
  std::memcpy(at, &record, sizeof record);
  header.copy(at + sizeof record, header.size());
  payload.copy(at + sizeof record + header.size(), payload.size());
  // Sequentially consistent, like the reader's flag: one side must see what the other wrote.
  written_.store(position + record.size());
  return true;
}

template <class OnFrame>
FrameQueue::Popped FrameQueue::pop_all(uint64_t socket_frames_received, OnFrame on_frame) {
  const uint64_t first = taken_.load(std::memory_order_relaxed);
  uint64_t position = first;
  // The end is read once, so that a quick writer cannot keep the reader from its other work.
  for (const uint64_t end = written_.load(); position < end;) {
    const uint64_t to_end = kBytes - position % kBytes;
    const char* at = &bytes_[position % kBytes];
    Record record{};
    std::memcpy(&record, at, sizeof record);
    if (record.after_socket_frames > socket_frames_received) break;
    if (record.header_size == Record::kSkip) {
      position += to_end;
    } else {
      if (record.size() > to_end) return Popped::kDamaged;
      at += sizeof record;
      on_frame(std::string_view(at, record.header_size),
               std::string_view(at + record.header_size, record.payload_size));
      position += record.size();
    }
    taken_.store(position, std::memory_order_release);
  }
  return position == first ? Popped::kNothing : Popped::kFrames;
}

}  // namespace bsp::io
