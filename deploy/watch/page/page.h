#pragma once

#include "runtime/telemetry/report_page.h"

namespace bsp::deploy {

// The whole page in one file. With a JobHistory's JSON it is a report, and with `null` it asks the
// server that it came from.
std::string page_with(std::string_view json);

std::unique_ptr<runtime::ReportPage> make_report_page();

}  // namespace bsp::deploy
