#pragma once

#include "coordinator/control/membership.h"
#include "coordinator/protocol/ids.h"

namespace bsp::coord {

// The right to lead, for as long as `leader` has this version.
struct Leadership {
  Epoch epoch;
  proto::LeaderRecord record;
};

// Stands by until this master holds the `leader` znode, at an epoch after `last_epoch`.
//
// It takes the znode by compare-and-set, so a wrong guess that the leader is dead costs a failover
// but never a wrong result. It guesses so when the leader closes the connection, or has not written
// for --peer-timeout. Failing to reach the leader is not enough: two masters that are cut off only
// from each other would then depose each other for ever.
Task<Leadership> win_election(Membership& membership, proto::Address control, Epoch last_epoch);

}  // namespace bsp::coord
