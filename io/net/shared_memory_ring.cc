#include "io/net/shared_memory_ring.h"

#include <array>
#include <atomic>
#include <cstring>

namespace bsp::io {
namespace {

constexpr size_t kRingBytes = kMinSharedBytes * 4;
constexpr size_t kCacheLine = 64;

// Starts on a cache line, and never runs over the ring's end.
struct Record {
  uint64_t after_socket_frames;
  uint32_t header_size;  // kSkip: the next record is at the start of the ring.
  uint32_t payload_size;

  static constexpr uint32_t kSkip = UINT32_MAX;
  uint64_t size() const {
    return (sizeof(Record) + uint64_t{header_size} + payload_size + kCacheLine - 1) &
           ~(kCacheLine - 1);
  }
};

}  // namespace

// All zero at first, as a new memory file is.
struct SharedMemoryRing::Ring {
  alignas(kCacheLine) std::atomic<uint64_t> written;
  std::atomic<uint64_t> sent_by_socket;
  alignas(kCacheLine) std::atomic<uint64_t> taken;
  std::atomic<bool> reader_is_awake;
  alignas(kCacheLine) std::array<char, kRingBytes> bytes;
};

void SharedMemoryRing::opened() {
  if (offers_) own_memory_.reserve(sizeof(Ring));
  if (own_memory_.file()) {
    SharedFile file = SharedFile::of(own_memory_);
    file.size = sizeof(Ring);
    send(Tag::kOffer, file.bytes());
  }
  Stage::opened();
}

void SharedMemoryRing::send(Tag tag, std::string_view header, const Payload& payload) {
  header_.assign(header) += static_cast<char>(tag);
  Stage::write(header_, payload);
}

void SharedMemoryRing::write(std::string_view header, const Payload& payload) {
  if (outbound_ != nullptr && put(header, *payload)) {
    if (!outbound_->reader_is_awake.load() && !outbound_->reader_is_awake.exchange(true))
      send(Tag::kWakeUp, {});
    return;
  }
  ++sent_by_socket_;
  send(Tag::kFrame, header, payload);
  if (outbound_ != nullptr)
    outbound_->sent_by_socket.store(sent_by_socket_, std::memory_order_relaxed);
}

bool SharedMemoryRing::put(std::string_view header, std::string_view payload) {
  if (header.size() + payload.size() > kMinSharedBytes + kMinSharedBytes / 4) return false;
  const Record record{sent_by_socket_, static_cast<uint32_t>(header.size()),
                      static_cast<uint32_t>(payload.size())};
  uint64_t position = outbound_->written.load(std::memory_order_relaxed);
  const uint64_t to_end = kRingBytes - position % kRingBytes;
  const uint64_t skipped = record.size() > to_end ? to_end : 0;
  if (position + skipped + record.size() - outbound_->taken.load(std::memory_order_acquire) >
      kRingBytes)
    return false;
  if (skipped > 0) {
    const Record skip{sent_by_socket_, Record::kSkip, 0};
    std::memcpy(&outbound_->bytes[position % kRingBytes], &skip, sizeof skip);
    position += skipped;
  }
  char* at = &outbound_->bytes[position % kRingBytes];
  std::memcpy(at, &record, sizeof record);
  header.copy(at + sizeof record, header.size());
  payload.copy(at + sizeof record + header.size(), payload.size());
  // Sequentially consistent, like the reader's flag: one of us must see what the other wrote.
  outbound_->written.store(position + record.size());
  return true;
}

bool SharedMemoryRing::poll() {
  if (inbound_ == nullptr) return false;
  const uint64_t first = inbound_->taken.load(std::memory_order_relaxed);
  uint64_t position = first;
  // Only what is there now: a quick peer must not keep the loop from its other work.
  for (const uint64_t end = inbound_->written.load(); position < end;) {
    const uint64_t to_end = kRingBytes - position % kRingBytes;
    const char* at = &inbound_->bytes[position % kRingBytes];
    Record record{};
    std::memcpy(&record, at, sizeof record);
    if (record.after_socket_frames > received_by_socket_) break;
    if (record.header_size == Record::kSkip) {
      position += to_end;
    } else {
      if (record.size() > to_end) throw ProtocolError("a record runs over the ring's end");
      at += sizeof record;
      Stage::read({at, record.header_size},
                  Payload::borrowed({at + record.header_size, record.payload_size}));
      position += record.size();
    }
    inbound_->taken.store(position, std::memory_order_release);
  }
  return position != first;
}

void SharedMemoryRing::read(std::string_view header, const Payload& payload) {
  switch (take_tag<Tag>(header)) {
    case Tag::kFrame:
      poll();
      ++received_by_socket_;
      Stage::read(header, payload);
      [[fallthrough]];
    case Tag::kWakeUp:
      poll();
      return;
    case Tag::kOffer: {
      const SharedFile file = SharedFile::take_from(header);
      if (!offers_ || peers_memory_ || file.size != sizeof(Ring)) return;
      inbound_ = reinterpret_cast<Ring*>(peers_memory_.emplace(file, /*writable=*/true).data());
      if (inbound_ != nullptr) send(Tag::kAccepted, {});
      return;
    }
    case Tag::kAccepted:
      if (own_memory_.file())
        outbound_ = reinterpret_cast<Ring*>(const_cast<char*>(own_memory_.bytes().data()));
      return;
  }
  throw ProtocolError("a header has an unknown tag");
}

void SharedMemoryRing::set_awake(bool awake) {
  if (inbound_ != nullptr && inbound_->reader_is_awake.load() != awake)
    inbound_->reader_is_awake.store(awake);
}

bool SharedMemoryRing::awaits_socket() const {
  return inbound_ == nullptr ||
         inbound_->sent_by_socket.load(std::memory_order_relaxed) > received_by_socket_;
}

}  // namespace bsp::io
