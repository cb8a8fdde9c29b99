// Numbers the distinct texts of one column in the order in which they come.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace bsp::io {

class Dictionary {
 public:
  // The text's number, which is the former size() if the text is new.
  uint32_t intern(std::string_view text);

  std::string_view operator[](size_t number) const {
    return std::string_view(bytes_).substr(starts_[number], starts_[number + 1] - starts_[number]);
  }
  size_t size() const { return starts_.size() - 1; }
  size_t text_bytes() const { return bytes_.size(); }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t number_plus_one = 0;
  };
  void grow();

  std::string bytes_;
  std::vector<uint32_t> starts_ = {0};
  std::vector<Slot> slots_;  // Open addressing; at most half full.
};

}  // namespace bsp::io
