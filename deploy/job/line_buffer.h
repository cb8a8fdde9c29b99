#pragma once

#include <string>
#include <string_view>

namespace bsp::deploy {

// Cuts a stream into its lines.
class LineBuffer {
 public:
  template <class Take>
  void add(std::string_view bytes, const Take& take) {
    const size_t searched = partial_.size();
    partial_ += bytes;
    size_t begin = 0;
    for (size_t end = searched; (end = partial_.find('\n', end)) != std::string::npos;) {
      take(std::string_view(partial_).substr(begin, ++end - begin));
      begin = end;
    }
    partial_.erase(0, begin);
  }

  // The bytes of a line that has not ended yet.
  size_t held() const { return partial_.size(); }

 private:
  std::string partial_;
};

}  // namespace bsp::deploy
