#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/net/frame_queue.h"
#include "io/net/pipeline.h"
#include "io/net/shared_file.h"

namespace bsp::io {

// Between two processes of one machine, small frames go through a ring in shared memory. While the
// reader is awake that takes no system call; if it sleeps, an empty frame on the socket wakes it.
// A frame that does not fit takes the socket.
class SharedMemoryRing final : public Stage {
 public:
  // Before opened(). Without it, this stage only passes frames on.
  void allow() { offers_ = true; }

  void opened() override;
  void read(std::string_view header, const Payload& payload) override;
  void write(std::string_view header, const Payload& payload) override;

  // The peer has shown that it can open our memory files.
  bool is_open() const { return outbound_ != nullptr; }
  // Passes on what is in the ring. True if there was anything. Throws ProtocolError.
  bool poll();
  // Whether we promise to poll() again without being woken. Poll once more after taking it back.
  void set_awake(bool awake);
  // Whether the next frame is to be looked for there.
  bool awaits_socket() const;

 private:
  // The last byte of every header on the socket.
  enum class Tag : char { kFrame, kOffer, kAccepted, kWakeUp };

  void send(Tag tag, std::string_view header, const Payload& payload = nullptr);

  bool offers_ = false;
  std::string header_;

  Buffer own_memory_;
  FrameQueue* outbound_ = nullptr;
  uint64_t sent_by_socket_ = 0;

  std::optional<Mapping> peers_memory_;
  FrameQueue* inbound_ = nullptr;
  uint64_t received_by_socket_ = 0;
};

}  // namespace bsp::io
