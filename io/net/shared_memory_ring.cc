#include "io/net/shared_memory_ring.h"

namespace bsp::io {

void SharedMemoryRing::opened() {
  if (offers_) own_memory_.reserve(sizeof(FrameQueue));
  if (own_memory_.file()) {
    SharedFile file = SharedFile::of(own_memory_);
    file.size = sizeof(FrameQueue);
    send(Tag::kOffer, file.bytes());
  }
  Stage::opened();
}

void SharedMemoryRing::send(Tag tag, std::string_view header, const Payload& payload) {
  header_.assign(header) += static_cast<char>(tag);
  Stage::write(header_, payload);
}

void SharedMemoryRing::write(std::string_view header, const Payload& payload) {
  if (outbound_ != nullptr && outbound_->push(sent_by_socket_, header, *payload)) {
    if (outbound_->must_wake_reader()) send(Tag::kWakeUp, {});
    return;
  }
  ++sent_by_socket_;
  send(Tag::kFrame, header, payload);
  if (outbound_ != nullptr) outbound_->set_socket_frames_sent(sent_by_socket_);
}

bool SharedMemoryRing::poll() {
  if (inbound_ == nullptr) return false;
  const auto popped = inbound_->pop_all(received_by_socket_, [this](auto header, auto payload) {
    Stage::read(header, Payload::borrowed(payload));
  });
  if (popped == FrameQueue::Popped::kDamaged) throw ProtocolError("the shared ring is damaged");
  return popped == FrameQueue::Popped::kFrames;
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
      if (!offers_ || peers_memory_ || file.size != sizeof(FrameQueue)) return;
      inbound_ =
          reinterpret_cast<FrameQueue*>(peers_memory_.emplace(file, /*writable=*/true).data());
      if (inbound_ != nullptr) send(Tag::kAccepted, {});
      return;
    }
    case Tag::kAccepted:
      if (own_memory_.file())
        outbound_ = reinterpret_cast<FrameQueue*>(const_cast<char*>(own_memory_.bytes().data()));
      return;
  }
  throw ProtocolError("a header has an unknown tag");
}

void SharedMemoryRing::set_awake(bool awake) {
  if (inbound_ != nullptr) inbound_->set_reader_awake(awake);
}

bool SharedMemoryRing::awaits_socket() const {
  return inbound_ == nullptr || inbound_->socket_frames_sent() > received_by_socket_;
}

}  // namespace bsp::io
