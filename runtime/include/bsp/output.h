#pragma once

#include <concepts>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bsp/context.h"
#include "bsp/table.h"

namespace bsp {

using Json = nlohmann::ordered_json;

// What finish() leaves behind. Keep times, hosts and paths out of it.
struct Output {
  struct File {
    std::string name;
    std::string bytes;
  };

  const Schema& schema;
  uint64_t steps;
  Json& result;             // result.json. It comes with `format`, `app` and `stopped`.
  std::string summary;      // A few lines for standard output.
  std::vector<File> files;  // More files for the output folder.
  // More members for the end of result.json, by name, as JSON text. For millions of values this is
  // many times faster than `result`.
  std::vector<std::pair<std::string, std::string>> members;
  Next stopped = Next::kConverged;  // Also kLimit if --steps has ended the job.
  uint64_t seed = 0;
};

// These append JSON text. A number has the fewest digits that read back as it; NaN is null.
void append_json(std::string& text, double number);
void append_json(std::string& text, float number);
void append_json(std::string& text, std::string_view string);
void append_json(std::string& text, std::span<const double> numbers);
void append_json(std::string& text, std::span<const float> numbers);

// One partition's part-NNNNN.csv. Its first row is the header.
class PartFile {
 public:
  template <class... Cells>
  void row(const Cells&... cells) {
    (cell(cells), ...);
    end_row();
  }

  // With the fewest digits that read back as the number.
  void cell(double number);
  void cell(float number);
  template <std::integral T>
  void cell(T number) {
    append(std::to_string(number));
  }
  // Quoted where needed. Text that could call something in a spreadsheet gets a leading '.
  void cell(std::string_view text);
  void end_row();

  const std::string& bytes() const { return bytes_; }
  // The cells that have got a leading '.
  uint64_t formulas() const { return formulas_; }

 private:
  void append(std::string_view cell);

  std::string bytes_;
  uint64_t formulas_ = 0;
  bool in_row_ = false;
};

}  // namespace bsp
