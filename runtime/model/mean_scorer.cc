#include "runtime/model/mean_scorer.h"

#include <algorithm>
#include <tuple>

namespace bsp::runtime {
namespace {

bool are_alike(const Signature& a, const Signature& b) {
  const auto outline = [](const Signature& each) {
    const Schema& features = each.features;
    return std::tie(features.sparse, features.sparse_features, features.index_base, each.label,
                    each.classes, each.one_against_rest, each.extras);
  };
  const auto column = [](const Column& each) {
    return std::tie(each.name, each.type, each.categories);
  };
  return outline(a) == outline(b) &&
         std::ranges::equal(a.features.columns, b.features.columns, {}, column, column);
}

class MeanScorer final : public Scorer {
 public:
  explicit MeanScorer(std::vector<const Scorer*> members) : members_(std::move(members)) {
    signature = members_.front()->signature;
  }

  void score(Table table, std::span<double> out) const override {
    std::vector<double> own;
    for (const Scorer* member : members_) {
      own.assign(out.size(), 0);
      member->score(table, own);
      std::ranges::transform(out, own, out.begin(), std::plus());
    }
    for (double& sum : out) sum /= static_cast<double>(members_.size());
  }

 private:
  std::vector<const Scorer*> members_;
};

}  // namespace

std::unique_ptr<Scorer> make_mean_scorer(std::vector<const Scorer*> members) {
  const Signature& first = members.front()->signature;
  const auto fits = [&first](const Scorer* member) { return are_alike(first, member->signature); };
  if (first.label.empty() || !std::ranges::all_of(members, fits)) return nullptr;
  return std::make_unique<MeanScorer>(std::move(members));
}

}  // namespace bsp::runtime
