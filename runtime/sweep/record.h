#pragma once

#include <cstdint>

#include "proto/stored.pb.h"

namespace bsp::runtime::sweep {

// What the master knows of one trial.
struct Record {
  proto::Trial trial;
  proto::Account account;
  uint32_t rungs_passed = 0;
  // What it has come to. That becomes its state once it is sure not to be pruned.
  proto::Trial::State ending = proto::Trial::RUNNING;

  bool is_open() const { return trial.state() <= proto::Trial::RUNNING; }
};

}  // namespace bsp::runtime::sweep
