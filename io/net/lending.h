#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/net/intake.h"
#include "io/net/pipeline.h"
#include "io/net/shortcut.h"

namespace bsp::io {

// Between two processes of one machine, a large payload is lent instead of sent: the frame names
// the sender's memory file, and the peer reads it in place. It goes back when the peer lets go.
class Lending final : public Stage {
 public:
  Lending(const Shortcut& shortcut, std::shared_ptr<Intake> intake, Callback all_returned)
      : shortcut_(shortcut), intake_(std::move(intake)), all_returned_(std::move(all_returned)) {}
  ~Lending() override { write_off(); }

  void read(std::string_view header, const Payload& payload) override;
  void write(std::string_view header, const Payload& payload) override;

  bool has_loans() const { return !loans_.empty(); }
  // The peer will hand nothing back any more.
  void write_off();

 private:
  // The last byte of every header.
  enum class Tag : char { kInline, kLoan, kReturned };

  void send(Tag tag, std::string_view header, const Payload& payload, std::string_view file = {});
  std::shared_ptr<Mapping> map(const SharedFile& file);
  Payload borrow(const SharedFile& file);
  void take_back(const SharedFile& file);

  const Shortcut& shortcut_;
  std::shared_ptr<Intake> intake_;
  Callback all_returned_;
  std::vector<Payload> loans_;
  std::vector<std::shared_ptr<Mapping>> mappings_;  // Of the peer's buffers; newest last.
  std::string header_;
  Lifeline lifeline_;
};

}  // namespace bsp::io
