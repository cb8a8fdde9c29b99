#include "apps/gbdt/link.h"

#include "apps/gbdt/class_leaves.h"

namespace bsp::apps::gbdt {

void add_leaves(EnsembleKind kind, size_t outputs, const TreeEvaluator& walker,
                std::span<const Tree> trees, const KeyMatrix& rows, float* sums) {
  if (kind != EnsembleKind::kClassLeaves) return walker.add_leaves(rows, sums);
  const size_t stride = rows.padded();
  walker.visit_leaves(rows, [&](size_t tree, size_t row, std::span<const uint32_t> leaves) {
    for (const uint32_t id : leaves) {
      const ClassLeaf leaf(trees[tree][id]);
      for (size_t i = 0; i < leaf.size(); ++i) sums[leaf[i].label * stride + row] += leaf[i].share;
      sums[outputs * stride + row++] += leaf.rest();
    }
  });
}

template <class T>
void combine_leaves(EnsembleKind kind, std::span<const T> bases, T scale, const float* sums,
                    size_t stride, size_t count, T* out) {
  const float* rests = sums + bases.size() * stride;
  for (const T base : bases) {
    if (kind == EnsembleKind::kClassLeaves) {
      for (size_t r = 0; r < count; ++r) out[r] = scale * (sums[r] + rests[r] * base);
    } else {
      for (size_t r = 0; r < count; ++r) out[r] = base + scale * sums[r];
    }
    if (!gives_margins(kind)) {  // Against rounding.
      for (size_t r = 0; r < count; ++r) out[r] = std::clamp<T>(out[r], 0, 1);
    }
    sums += stride;
    out += count;
  }
}

template void combine_leaves(EnsembleKind, std::span<const float>, float, const float*, size_t,
                             size_t, float*);
template void combine_leaves(EnsembleKind, std::span<const double>, double, const float*, size_t,
                             size_t, double*);

}  // namespace bsp::apps::gbdt
