#pragma once

#include <string>
#include <vector>

#include "deploy/console/background_writer.h"

namespace bsp::deploy {

struct Line {
  enum class Tone { kPlain, kStrong, kFaint, kWarning, kError };
  std::string text;
  Tone tone = Tone::kPlain;
};
using Lines = std::vector<Line>;

// Standard error: lines that stay, and on a terminal a block below them that is drawn again and
// again. Control characters in a line are shown as spaces. Only the destructor and clear() wait for
// the reader.
class Screen {
 public:
  Screen();
  ~Screen() { show({}); }

  // Whether it is a terminal, with this process in the foreground.
  static bool is_live();
  static size_t rows();
  static size_t columns();

  void say(const Line& line);
  void show(Lines block);
  // Takes the block off the terminal before it returns.
  void clear();

 private:
  void draw(const std::string& above);

  BackgroundWriter out_;
  Lines block_;
  bool is_drawn_ = false;
};

// For the given descriptor: in colour if that is a terminal and NO_COLOR is not set.
std::string render(const Lines& lines, int fd);

}  // namespace bsp::deploy
