// Reads rows whose ids are text.
#pragma once

#include <unordered_map>

#include "cells.h"

namespace bsp::detail::graph {

class NamedRows {
 public:
  NamedRows(const GraphOptions& options, NamedEdges& out) : options_(options), out_(out) {}

  // The row is the next of that stretch.
  void add(const Row& row, Stretch& stretch);

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  uint64_t place_of(const Row& row, uint32_t column);

  const GraphOptions& options_;
  NamedEdges& out_;
  std::unordered_map<std::string, uint64_t, Hash, std::equal_to<>> places_;
};

// Whether a weight could be a length, and is not rather a date or a Unix time.
bool could_be_length(double weight);

}  // namespace bsp::detail::graph
