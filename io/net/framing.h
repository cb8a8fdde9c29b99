#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "io/net/pipeline.h"
#include "io/net/receive_buffers.h"

namespace bsp::io {

// What the first stage needs of a socket.
class Transport {
 public:
  // `head` lasts only for the call.
  virtual void transmit(std::string_view head, const Payload& payload) = 0;
  // Framing::space() is worth asking for again.
  virtual void resume_reading() = 0;

 protected:
  ~Transport() = default;
};

// Cuts a byte stream into frames: the header's size in 4 bytes and the payload's in 8, both
// little-endian, then the header and the payload.
class Framing final : public Stage {
 public:
  static constexpr size_t kPrefixBytes = 12;
  static constexpr uint64_t kLargestBeforeTrust = 128;
  static constexpr uint64_t kLargestHeader = uint64_t{4} << 20;
  static constexpr uint64_t kLargestPayload = uint64_t{16} << 30;

  Framing(Transport& transport, ReceiveBuffers& receive_buffers)
      : transport_(transport), receive_buffers_(receive_buffers) {}
  ~Framing() override;

  // Where the next bytes are to go. Empty while a large frame waits for memory.
  std::span<char> space();
  // Passes on the frames that `count` more bytes complete. Throws ProtocolError.
  void received(size_t count);
  // Lifts the limit on the frames of a peer that has not authenticated.
  void trust() { trusted_ = true; }

  void write(std::string_view header, const Payload& payload) override;

 private:
  static constexpr size_t kSmallBytes = size_t{64} << 10;

  uint64_t frame_size(const char* prefix) const;
  void deliver(const char* frame, uint64_t size);

  Transport& transport_;
  ReceiveBuffers& receive_buffers_;
  bool trusted_ = false;
  // Small frames are read in place, many at a time. A larger one gets a buffer of its own.
  std::unique_ptr<char[]> small_ = std::make_unique_for_overwrite<char[]>(kSmallBytes);
  ReceiveBuffers::Buffer large_;
  uint64_t large_size_ = 0;
  size_t filled_ = 0;
  std::string head_;
  Lifetime lifetime_;
  Callback resume_ = lifetime_.guard([this] { transport_.resume_reading(); });
};

}  // namespace bsp::io
