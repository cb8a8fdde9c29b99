#include "io/net/authentication.h"

#include "io/net/secret.h"

namespace bsp::io {

Authentication::Authentication(Side side, std::string key)
    : side_(side), key_(std::move(key)), our_nonce_(random_bytes(kKeyBytes)) {}

void Authentication::opened() {
  if (side_ == Side::kServer) Stage::write(our_nonce_, nullptr);
}

void Authentication::read(std::string_view header, const Payload& payload) {
  if (passed_) return Stage::read(header, payload);
  if (header.size() < kKeyBytes) throw ProtocolError("a handshake is cut short");
  if (side_ == Side::kServer) {
    their_nonce_ = header.substr(0, kKeyBytes);
    verify("client", header.substr(kKeyBytes));
    Stage::write(proof("server"), nullptr);
  } else if (their_nonce_.empty()) {
    their_nonce_ = header.substr(0, kKeyBytes);
    return Stage::write(our_nonce_ + proof("client"), nullptr);
  } else {
    verify("server", header);
  }
  passed_ = true;
  for (const auto& [head, body] : std::exchange(held_back_, {})) Stage::write(head, body);
  Stage::opened();
}

void Authentication::write(std::string_view header, const Payload& payload) {
  if (passed_) return Stage::write(header, payload);
  held_back_.emplace_back(header, payload);
}

uint64_t Authentication::direction_number(bool is_outward) const {
  uint64_t number = 0;
  for (const unsigned char byte :
       std::string_view(is_outward ? our_nonce_ : their_nonce_).substr(0, 6))
    number = number << 8 | byte;
  return number;
}

std::string Authentication::proof(std::string_view prover) const {
  const auto nonces =
      side_ == Side::kServer ? our_nonce_ + their_nonce_ : their_nonce_ + our_nonce_;
  return digest(std::string(prover) + nonces, key_);
}

void Authentication::verify(std::string_view prover, std::string_view claimed) const {
  if (!equal_in_constant_time(proof(prover), claimed)) throw ProtocolError("the key is wrong");
}

}  // namespace bsp::io
