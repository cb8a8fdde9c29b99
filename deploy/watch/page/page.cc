#include "deploy/watch/page/page.h"

#include "deploy/watch/page/frame.h"
#include "deploy/watch/page/job_history.h"
#include "deploy/watch/page/script.h"
#include "deploy/watch/page/style.h"

namespace bsp::deploy {
namespace {

class Report final : public runtime::ReportPage {
 public:
  void add(const coord::Event& event) override { history_.add(event); }
  double earlier_seconds() const override { return history_.view().earlier_seconds; }
  std::string html() const override {
    return page_with(history_.to_json(history_.view().last_event_at));
  }

 private:
  JobHistory history_;
};

}  // namespace

std::string page_with(std::string_view json) {
  std::string page = std::string(runtime::kPageMark) + kPageFrame + "<style>\n" + kPageStyle +
                     "</style>\n<script id=\"data\" type=\"application/json\">";
  // In JSON a < can only be within a string, and without one no text can end the element.
  for (const char c : json) c == '<' ? page += "\\u003c" : page += c;
  return page + "</script>\n<script type=\"module\">\n" + kPageScript + "</script>\n";
}

std::unique_ptr<runtime::ReportPage> make_report_page() { return std::make_unique<Report>(); }

}  // namespace bsp::deploy
