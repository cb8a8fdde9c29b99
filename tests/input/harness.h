// Loads real files as a job does, in one process.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "io/table/input.h"

namespace bsp::io {

using Strings = std::vector<std::string>;

struct Request {
  std::vector<std::pair<std::string, std::string>> flags;
  uint32_t partitions = 0;
  proto::InputOptions::Use use = proto::InputOptions::TABLE;
  std::string validation;
  std::optional<proto::Layout> model;
  const MemoryTables* tables = nullptr;
};

struct Loaded {
  proto::InputPlan plan;
  proto::Layout layout;
  std::vector<Table> parts;
  std::vector<Lines> lines;
  std::vector<Table> validation_parts;
  int rounds = 0;

  Strings names() const;
  // Like "1.5|red|<>", "1 0:2 7:3" or "a.txt:3 text". <> is missing, <?> is unseen, and
  // carried cells follow in brackets.
  Strings rows() const;
  Strings validation_rows() const;
  std::string notes() const;
};

proto::InputPlan plan_for(const std::string& path, const Request& request = {});
// Also checks that readers which never surveyed get the same rows.
Loaded load(const std::string& path, const Request& request = {});
// The message with which the input is refused, or "accepted".
std::string refusal(const std::string& path, const Request& request = {});

// The rows and notes, or else the refusal.
std::string outcome(const std::string& path, const Request& request);

class InputTest : public testing::Test {
 protected:
  InputTest();
  ~InputTest() override;

  // Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const;
  std::string file(std::string_view bytes) const { return write("a.txt", bytes); }
  // Both check that the number of partitions makes no difference.
  Strings rows_of(std::string_view bytes, Request request = {}) const;
  std::string refusal_of(std::string_view bytes, Request request = {}) const;

  std::string folder_;
};

std::string repeat(std::string_view text, size_t times);

}  // namespace bsp::io
