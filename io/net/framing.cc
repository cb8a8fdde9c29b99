#include "io/net/framing.h"

#include <bit>
#include <cstring>
#include <utility>

namespace bsp::io {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers travel as they lie in memory");

template <class T>
T peek(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void append(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

Framing::~Framing() {
  if (large_.bytes) receive_buffers_.give_back(std::move(large_));
}

std::span<char> Framing::space() {
  if (large_size_ == 0) {
    return {small_.get() + filled_, (trusted_ ? kSmallBytes : kLargestBeforeTrust) - filled_};
  }
  if (!large_.bytes) {
    large_ = receive_buffers_.take(large_size_, resume_);
    if (!large_.bytes) return {};
    std::memcpy(large_.bytes.get(), small_.get(), filled_);
  }
  return {large_.bytes.get() + filled_, large_size_ - filled_};
}

void Framing::received(size_t count) {
  filled_ += count;
  if (large_size_ > 0) {
    if (filled_ < large_size_) return;
    deliver(large_.bytes.get(), large_size_);
    filled_ = large_size_ = 0;
    return receive_buffers_.give_back(std::exchange(large_, {}));
  }
  size_t used = 0;
  while (filled_ - used >= kPrefixBytes) {
    const uint64_t size = frame_size(small_.get() + used);
    if (size > kSmallBytes) large_size_ = size;
    if (size > filled_ - used) break;
    deliver(small_.get() + used, size);
    used += size;
  }
  filled_ -= used;
  if (used > 0) std::memmove(small_.get(), small_.get() + used, filled_);
}

uint64_t Framing::frame_size(const char* prefix) const {
  const uint64_t header = peek<uint32_t>(prefix);
  const auto payload = peek<uint64_t>(prefix + sizeof(uint32_t));
  const uint64_t size = kPrefixBytes + header + payload;
  if (header > kLargestHeader || payload > kLargestPayload ||
      (!trusted_ && size > kLargestBeforeTrust)) {
    throw ProtocolError("a frame is too large");
  }
  return size;
}

void Framing::deliver(const char* frame, uint64_t size) {
  const std::string_view body(frame + kPrefixBytes, size - kPrefixBytes);
  const auto header_size = peek<uint32_t>(frame);
  read(body.substr(0, header_size), Payload::borrowed(body.substr(header_size)));
}

void Framing::write(std::string_view header, const Payload& payload) {
  head_.clear();
  append<uint32_t>(head_, header.size());
  append<uint64_t>(head_, payload.size());
  head_ += header;
  transport_.transmit(head_, payload);
}

}  // namespace bsp::io
