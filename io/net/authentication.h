#pragma once

#include <string>
#include <utility>
#include <vector>

#include "io/net/pipeline.h"

namespace bsp::io {

// Each side proves that it holds the key, without sending it:
//   server: nonce    client: nonce, MAC("client", both nonces)    server: MAC("server", both
//   nonces)
// The server proves last, so a client without the key gets random bytes and nothing else.
class Authentication final : public Stage {
 public:
  enum class Side { kClient, kServer };

  Authentication(Side side, std::string key);

  void opened() override;
  void read(std::string_view header, const Payload& payload) override;
  void write(std::string_view header, const Payload& payload) override;

  // Tells one direction of this connection from all others, and is the same at both ends.
  uint64_t direction_number(bool is_outward) const;

 private:
  std::string proof(std::string_view prover) const;
  void verify(std::string_view prover, std::string_view claimed) const;

  Side side_;
  std::string key_;
  std::string our_nonce_;
  std::string their_nonce_;
  bool passed_ = false;
  std::vector<std::pair<std::string, Payload>> held_back_;
};

}  // namespace bsp::io
