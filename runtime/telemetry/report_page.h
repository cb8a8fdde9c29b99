// report.html, as the runtime knows it. The page itself is the dashboard's.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "coordinator/events/event.h"

namespace bsp::runtime {

inline constexpr char kPageFile[] = "report.html";
// How it starts, by which it is known as ours where no manifest lists it.
inline constexpr std::string_view kPageMark = "<!doctype html>\n<!-- Written by bsp-run. -->\n";

class ReportPage {
 public:
  using Factory = std::unique_ptr<ReportPage> (*)();

  virtual ~ReportPage() = default;
  // Each line of the job's log, in order.
  virtual void add(const coord::Event& event) = 0;
  // What the job's launches before the last have taken.
  virtual double earlier_seconds() const = 0;
  virtual std::string html() const = 0;
};

}  // namespace bsp::runtime
