#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/net/pipeline.h"
#include "io/net/receive_buffers.h"
#include "io/net/shared_memory_ring.h"

namespace bsp::io {

// Between two processes of one machine, a large payload is not copied. The frame names the sender's
// memory file, the peer reads it in place, and a second frame releases it.
class SharedBuffers final : public Stage {
 public:
  SharedBuffers(const SharedMemoryRing& ring, std::shared_ptr<ReceiveBuffers> receive_buffers,
                Callback all_released)
      : ring_(ring),
        receive_buffers_(std::move(receive_buffers)),
        all_released_(std::move(all_released)) {}
  ~SharedBuffers() override { abandon(); }

  void read(std::string_view header, const Payload& payload) override;
  void write(std::string_view header, const Payload& payload) override;

  bool has_unreleased() const { return !unreleased_.empty(); }
  // The peer will release nothing any more.
  void abandon();

 private:
  // The last byte of every header.
  enum class Tag : char { kInline, kShared, kReleased };

  void send(Tag tag, std::string_view header, const Payload& payload, std::string_view file = {});
  std::shared_ptr<Mapping> map(const SharedFile& file);
  Payload borrow(const SharedFile& file);
  void on_released(const SharedFile& file);

  const SharedMemoryRing& ring_;
  std::shared_ptr<ReceiveBuffers> receive_buffers_;
  Callback all_released_;
  std::vector<Payload> unreleased_;
  std::vector<std::shared_ptr<Mapping>> mappings_;  // Of the peer's buffers; newest last.
  std::string header_;
  Lifetime lifetime_;
};

}  // namespace bsp::io
