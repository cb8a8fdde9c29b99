#pragma once

#include <array>
#include <utility>

#include "coordinator/protocol/barrier_actions.h"

namespace bsp::coord {

// The ways that lead from worker to worker.
enum class Route { kChain, kSlices, kTree };

// Logs each the first time that it carries something in a term.
class Routes {
 public:
  explicit Routes(BarrierActions& actions) : actions_(actions) {}

  void note(Route route) {
    constexpr std::array kNames{"chain", "slices", "tree"};
    const auto index = static_cast<size_t>(route);
    if (!std::exchange(is_noted_[index], true))
      actions_.emit(event::Routed{std::string(kNames[index])});
  }

 private:
  BarrierActions& actions_;
  std::array<bool, 3> is_noted_{};
};

}  // namespace bsp::coord
