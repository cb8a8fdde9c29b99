#include "bsp/detail/mail_uses.h"

#include <fmt/format.h>

#include "bsp/table.h"

namespace bsp::detail {

void MailUses::add(MailCall call, const std::vector<std::string>& fields) {
  const std::string list = fmt::to_string(fmt::join(fields, ", "));
  types_[call].insert(fields.size() == 1 ? list : fmt::format("{{{}}}", list));
}

void MailUses::check() const {
  if (types_.contains(MailCall::kSend) && !types_.contains(MailCall::kReceive)) {
    throw InputError(
        "the app calls send() but never receive(), so its messages would be lost; collect() reads "
        "only what post() was given");
  }
  // Raw bytes may stand for any type.
  const auto match = [&](MailCall call, MailCall counterpart, MailCall raw_counterpart,
                         std::string_view fault) {
    if (!types_.contains(call) || types_.contains(raw_counterpart)) return;
    for (const std::string& type : types_.at(call)) {
      if (types_.contains(counterpart) && types_.at(counterpart).contains(type)) continue;
      throw InputError(fmt::format(
          "the app {} of type {}; post<T>() and collect<T>() must have the same T, and receive() "
          "reads only what send() was given",
          fault, type));
    }
  };
  match(MailCall::kPost, MailCall::kCollect, MailCall::kForEachLetter,
        "posts, but never collects, values");
  match(MailCall::kCollect, MailCall::kPost, MailCall::kLetterTo,
        "collects, but never posts, values");
}

}  // namespace bsp::detail
