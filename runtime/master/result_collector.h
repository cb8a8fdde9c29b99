#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "coordinator/protocol/combine_tree.h"
#include "io/base/spill.h"
#include "runtime/app/free_list.h"
#include "runtime/app/large_arrays.h"
#include "runtime/app/loaded_app.h"

namespace bsp::runtime {

// The results of one round at the master. They are combined in partition order, which holds O(log
// n) Partials. A result that comes early, or is not to be combined, waits in the spill list. Large
// results in shared buffers stay there, and are all reduced in one pass.
class ResultCollector final : public detail::ResultSource {
 public:
  explicit ResultCollector(const LoadedApp& app);

  // With `replaceable`, a later result may replace a node, so nothing is combined until the end.
  void open(bool combine, bool replaceable);
  void accept(coord::Range node, const io::Payload& bytes);
  // Room for arrays that were reduced elsewhere, and replace the total's.
  std::vector<char*> make_arrays(const std::vector<uint64_t>& sizes);
  // The total of what has come. Without combining, a buffer for one result.
  detail::Value& total();

  uint32_t partitions() const override { return ends_.size(); }
  std::optional<std::string_view> read(uint32_t partition) override {
    return waiting_.get(partition);
  }
  uint64_t take_bytes_spilled() { return waiting_.take_bytes_spilled(); }

 private:
  detail::ValuePtr new_partial();
  // Without bytes, the partitions are left out, or answered for by another node.
  void fold(coord::Range node, std::string_view bytes);
  void add_to_tree(coord::Range node, detail::ValuePtr value);
  void fold_waiting();
  bool is_all_shared() const;
  void fold_shared();

  const detail::App& app_;
  const uint32_t threads_;
  bool combine_ = false;
  bool replaceable_ = false;
  io::SpillList waiting_;
  std::vector<uint32_t> ends_;       // Of the waiting nodes, by their first partition.
  std::vector<io::Payload> shared_;  // Results that wait in their worker's shared buffer.
  std::vector<EncodedArrays> encoded_;
  uint32_t next_ = 0;
  coord::CombineTree<detail::ValuePtr> tree_;
  detail::ValuePtr head_ = app_.make(detail::App::Kind::kPartial);
  detail::ValuePtr total_;
  detail::ValuePtr arrays_ = app_.make(detail::App::Kind::kPartial);
  bool has_arrays_ = false;
  FreeList<detail::Value> spare_;
};

}  // namespace bsp::runtime
