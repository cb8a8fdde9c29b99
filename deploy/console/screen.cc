#include "deploy/console/screen.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "io/base/error.h"
#include "runtime/watch/text.h"

namespace bsp::deploy {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_terminal(int fd) { return isatty(fd) != 0 && variable("TERM") != "dumb"; }

winsize window() {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 0 && size.ws_row > 0 ? size : winsize{.ws_row = 24, .ws_col = 80};
}

// At spaces, with later lines indented.
Lines wrapped(const Lines& lines, size_t columns) {
  Lines short_lines;
  for (Line line : lines) {
    while (line.text.size() > columns) {
      const size_t space = line.text.rfind(' ', columns);
      if (space == std::string::npos || space <= 2) break;
      short_lines.push_back({line.text.substr(0, space), line.tone});
      line.text.replace(0, space + 1, "  ");
    }
    short_lines.push_back(std::move(line));
  }
  return short_lines;
}

}  // namespace

std::string render(const Lines& lines, int fd) {
  static constexpr std::array kCodes{"", "1", "2", "33", "31"};
  const bool has_colour = is_terminal(fd) && variable("NO_COLOR").empty();
  std::string text;
  for (const Line& line : lines) {
    std::string plain = watch::printable(line.text);
    if (is_terminal(fd)) plain = watch::left_to_right(plain);
    text +=
        has_colour && line.tone != Line::Tone::kPlain
            ? fmt::format("\x1b[{}m{}\x1b[m\n", kCodes.at(static_cast<size_t>(line.tone)), plain)
            : plain + "\n";
  }
  return text;
}

Screen::Screen() : out_({fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), "standard error"}) {}

bool Screen::is_live() {
  if (!is_terminal(STDERR_FILENO)) return false;
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground < 0 || foreground == getpgrp();
}

size_t Screen::rows() { return window().ws_row; }

size_t Screen::columns() { return window().ws_col; }

void Screen::say(const Line& line) { draw(render({line}, STDERR_FILENO)); }

void Screen::show(Lines block) {
  block_ = std::move(block);
  // A terminal that is behind is spared the blocks between.
  if (block_.empty() ? is_drawn_ : out_.is_idle()) draw("");
}

void Screen::clear() {
  show({});
  if (is_live()) out_.flush();
}

// The cursor rests at the top of the block, so what others print there is never erased.
void Screen::draw(const std::string& above) {
  std::string text = (is_drawn_ ? "\r\x1b[J" : "") + above;
  Lines block = block_.empty() ? Lines() : wrapped(block_, columns());
  if (!block.empty()) block.resize(std::min(block.size(), rows() - 1));
  is_drawn_ = !block.empty();
  // Without the terminal's own wrapping, which would upset the count of lines.
  if (is_drawn_)
    text += fmt::format("\x1b[?7l{}\x1b[?7h\x1b[{}A", render(block, STDERR_FILENO), block.size());
  try {
    if (const size_t lost = out_.take_lines_left_out(); lost > 0)
      out_.write(fmt::format("bsp-run: {} lines are left out, since nobody was reading\n", lost));
    out_.write(text);
  } catch (const Error&) {
    return;  // A job goes on when its standard error is closed or full.
  }
}

}  // namespace bsp::deploy
