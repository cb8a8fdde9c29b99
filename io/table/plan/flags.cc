#include "io/table/plan/flags.h"

#include <algorithm>
#include <charconv>

#include "io/table/columns/cells.h"
#include "io/table/columns/ids.h"
#include "io/table/columns/messages.h"
#include "io/table/input.h"
#include "io/table/plan/source.h"

namespace bsp::io {

std::vector<InputFlag> input_flags(proto::InputOptions::Use use) {
  const InputFlag encoding = {"encoding", "NAME", "of the text, such as latin1 (default: UTF-8)"};
  if (use == proto::InputOptions::LINES) return {encoding};
  static const std::string kFormatNames = [] {
    std::string names;
    for (const Format& format : all_formats()) {
      if (format.kind != Format::Kind::kNotATable) names += fmt::format("{}|", format.name);
    }
    return names + "tsv";
  }();
  std::vector<InputFlag> flags = {
      {"label", "COLUMN", "the column that holds the label"},
      {"ignore", "A,B", "columns to leave out"},
      {"weight", "COLUMN", "the column that holds each row's weight"},
      {"categorical", "A,B", "columns to read as categories although they hold numbers"},
      {"carry", "A,B", "columns to copy into the output as they are, such as ids"},
      {"missing", "A,B", "more cells that mean missing, beside empty, NA, NaN, null and ?"},
      {"not-missing", "A,B", "cells that are text although they usually mean missing, such as NA"},
      {"allow-unseen", "A,B", "columns in which every category may be new to the model"},
      {"format", kFormatNames, "default: judged by the first lines"},
      {"delimiter", "TEXT", "between cells; also tab, space or none (default: judged likewise)"},
      {"decimal", "point|comma", "the decimal mark (default: judged likewise)"},
      {"quotes", "doubled|backslash|none",
       "how a quote is written inside quotes (default: judged likewise)"},
      {"dates", "day-first|month-first|year-first",
       "how to read 01/02/03 (default: judged by all rows)"},
      {"totals", "skip|keep", "what becomes of rows of totals (default: a single one is skipped)"},
      {"header", "yes|no|FILE", "whether files start with the column names, or where those are"},
      {"skip-lines", "N", "lines to pass over at the top of every file"},
      {"comment", "TEXT|none", "what starts a comment line (default: #, unless it could be a row)"},
      {"index-base", "0|1", "the first LIBSVM index (default: 0 if that index occurs)"},
      encoding,
      {"bad-rows", "stop|skip", "what a malformed row does (default: stop)"},
  };
  std::erase_if(flags, [&](const InputFlag& flag) {
    if (flag.name == "weight")
      return use != proto::InputOptions::LABELLED && use != proto::InputOptions::WEIGHTED;
    if (use != proto::InputOptions::SCORED) return flag.name == "carry";
    return flag.name == "ignore" || flag.name == "categorical" || flag.name == "index-base";
  });
  return flags;
}

ReaderFlags::ReaderFlags(const proto::InputOptions& options) : options_(options) {
  const std::vector<InputFlag> known = input_flags(options.use());
  for (const auto& flag : options.flags()) {
    if (flag.name() != kIdsFlag && std::ranges::count(known, flag.name(), &InputFlag::name) == 0) {
      refuse("this app has no option --{}", flag.name());
    }
  }
}

std::optional<std::string> ReaderFlags::text(std::string_view name) const {
  std::optional<std::string> value;
  for (const auto& flag : options_.flags()) {
    if (flag.name() == name) value = flag.value();
  }
  return value;
}

std::string ReaderFlags::choice(std::string_view name,
                                std::initializer_list<std::string_view> choices) const {
  const auto value = text(name);
  if (!value || std::ranges::count(choices, *value) > 0) return value.value_or("");
  std::string list;
  for (const std::string_view choice : choices) append_item(list, choice);
  refuse("--{} {} is not one of: {}", name, *value, list);
}

std::vector<std::string> ReaderFlags::list(std::string_view name) const {
  std::vector<std::string> items;
  for (const auto& flag : options_.flags()) {
    if (flag.name() != name) continue;
    for (std::string_view rest = flag.value(); !rest.empty();) {
      const size_t comma = std::min(rest.find(','), rest.size());
      if (comma > 0) items.emplace_back(trim(rest.substr(0, comma)));
      rest.remove_prefix(std::min(comma + 1, rest.size()));
    }
  }
  return items;
}

std::optional<std::string> ReaderFlags::delimiter() const {
  std::optional<std::string> value = text("delimiter");
  if (value == "tab" || value == "\\t" || (!value && text("format") == "tsv")) return "\t";
  if (value == "space") return " ";
  if (value == "none") return "";
  if (value && (value->empty() || value->find_first_of("\"\r\n") != std::string::npos)) {
    refuse("--delimiter cannot be empty, or hold a quote or a line end");
  }
  return value;
}

uint32_t ReaderFlags::skip_lines() const {
  const std::string value = text("skip-lines").value_or("0");
  const char* end = value.data() + value.size();
  uint32_t lines = 0;
  const auto result = std::from_chars(value.data(), end, lines);
  if (result.ec != std::errc() || result.ptr != end) {
    refuse("--skip-lines {} is not a number of lines", value);
  }
  return lines;
}

}  // namespace bsp::io
