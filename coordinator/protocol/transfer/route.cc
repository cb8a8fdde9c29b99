#include "coordinator/protocol/transfer/route.h"

#include "coordinator/protocol/transfer/chain_route.h"
#include "coordinator/protocol/transfer/slice_route.h"
#include "coordinator/protocol/transfer/tree_route.h"

namespace bsp::coord {

Routes::Routes(const LeaderContext& context, Peers& peers, Receiver receive)
    : actions_(context.actions) {
  routes_.push_back(std::make_unique<TreeRoute>(context, peers, std::move(receive)));
  routes_.push_back(std::make_unique<ChainRoute>(context, peers));
  routes_.push_back(std::make_unique<SliceRoute>(context, peers));
}

void Routes::send(WorkerId to, const proto::Message& message, const io::Payload& payload) {
  for (const auto& route : routes_) route->before_send(to);
  actions_.send(to, message, payload);
}

}  // namespace bsp::coord
