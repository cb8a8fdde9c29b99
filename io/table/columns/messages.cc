#include "io/table/columns/messages.h"

#include "io/table/columns/cells.h"

namespace bsp::io {

std::string excerpt(std::string_view text) {
  constexpr size_t kShownBytes = 60;
  std::string_view shown = text.substr(0, kShownBytes);
  std::string out = "\"";
  while (!shown.empty()) {
    const size_t length = utf8_length(shown);
    const auto byte = static_cast<unsigned char>(shown[0]);
    if (length == 0 || byte < 0x20 || byte == 0x7f) {
      out += fmt::format("\\x{:02x}", byte);
      shown.remove_prefix(1);
    } else {
      out += shown.substr(0, length);
      shown.remove_prefix(length);
    }
  }
  return out + (text.size() > kShownBytes ? "...\"" : "\"");
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void append_item(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

}  // namespace bsp::io
