#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "io/net/intake.h"
#include "io/net/pipeline.h"

namespace bsp::io {

// Between two processes of one machine, a large payload is lent instead of sent: the frame names
// the sender's memory file, and the peer reads it in place and hands it back.
//
// The first such payloads travel as usual, each with an offer. A peer that can open the offered
// file, which has a random name, has shown that it shares the machine and the user.
class Lending final : public Stage {
 public:
  Lending(Intake& intake, Callback all_returned)
      : intake_(intake), all_returned_(std::move(all_returned)) {}
  ~Lending() override;

  void read(std::string_view header, std::string_view payload) override;
  void write(std::string_view header, const Payload& payload) override;

  bool has_loans() const { return !loans_.empty(); }
  // The peer will hand nothing back any more.
  void write_off();

 private:
  // The last byte of every header.
  enum class Tag : char { kInline, kOffer, kAccepted, kLoan, kReturned };
  struct Reference;
  class Mapping;

  void send(Tag tag, std::string_view header, const Payload& payload,
            const Reference* reference = nullptr);
  void borrow(std::string_view header, const Reference& reference);

  Intake& intake_;
  Callback all_returned_;
  bool accepted_ = false;
  std::deque<Payload> loans_;
  std::vector<std::shared_ptr<Mapping>> mappings_;  // Of the peer's buffers; newest last.
  std::string header_;
};

}  // namespace bsp::io
