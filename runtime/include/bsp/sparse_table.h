// Parameters that are spread over an app's partitions, by 64-bit key. See docs/tables.md.
//
//   struct Shard { bsp::TableShard weights; };
//   ...
//   bsp::SparseTable weights(here, here.shard().weights, {.name = "weights", .width = 8}, context);
//
// Every partition opens the table like this once in each step and in write(), which does its work
// as a shard. No call waits. What is sent in step N takes effect at the barrier behind it: first
// set() and add() in the order of the senders, then the optimiser on the sum of the pushes. A pull
// of step N sees the table as it then stands, and its rows are there in step N + 2.
//
// Tables travel in the partition's letters, so a step that opens one cannot also post() or
// collect(). It can send() and receive().
#pragma once

#include "bsp/context.h"
#include "bsp/detail/table_uses.h"
#include "bsp/table_shard.h"

namespace bsp {
namespace detail {

// As much of a bsp::Partition as a table needs.
struct Mail {
  using Take = std::function<void(uint32_t from, std::string_view bytes)>;

  template <class Here>
  static Mail of(Here& here) {
    return {[&here](uint32_t to) -> std::string& { return here.letter_to(to); },
            [&here](const Take& take) {
              here.for_each_letter([&](const auto& letter) { take(letter.from, letter.bytes); });
            },
            &here.table_uses()};
  }

  std::function<std::string&(uint32_t)> letter_to;
  std::function<void(const Take&)> for_each_letter;
  TableUses* uses;
};

}  // namespace detail

// Keys may repeat in every call: each travels once. `rows` has spec.width floats for each key.
class SparseTable {
 public:
  template <class Here>
  SparseTable(Here& here, TableShard& shard, TableSpec spec, const Context& context)
      : SparseTable(shard, std::move(spec), context, detail::Mail::of(here)) {}

  // At most one of these two in a step. To pull in every step is to prefetch: each step then has a
  // batch to work on, which has seen all pushes but those of the batch before.
  void pull(std::span<const uint64_t> keys);  // Makes the rows that are absent.
  void peek(std::span<const uint64_t> keys);  // Gives zeros for them, and makes none.

  // How many keys were asked for two steps ago, and the row of each.
  size_t pulled() const { return pulled_.places.size(); }
  std::span<const float> row(size_t index) const { return {&rows_[offset(index)], spec_.width}; }
  // To add to: it starts as zeros, and the repeats of a key share it.
  std::span<float> gradient(size_t index) {
    if (gradients_.empty()) start_gradients();
    return {&gradients_[offset(index)], spec_.width};
  }
  // Sends what gradient() holds.
  void push();

  // Gradients for any keys.
  void push(std::span<const uint64_t> keys, std::span<const float> rows);
  // These pass the optimiser by, for counts and for loading. Of a key's repeats set() takes the
  // last.
  void add(std::span<const uint64_t> keys, std::span<const float> rows);
  void set(std::span<const uint64_t> keys, std::span<const float> rows);
  // With shorter rows, for the first `width` floats alone.
  void add(std::span<const uint64_t> keys, std::span<const float> rows, uint32_t width);

 private:
  friend class DenseVariable;
  enum class Kind : uint8_t;
  struct Section;
  struct Incoming;

  SparseTable(TableShard& shard, TableSpec spec, const Context& context, detail::Mail mail);

  size_t offset(size_t index) const { return size_t{pulled_.places[index]} * spec_.width; }
  TableShard::Maker maker() const { return {spec_, seed_, id_}; }
  void start_gradients();
  void serve();
  void take(uint32_t from, const Section& section, Incoming& incoming);
  void ask(Kind kind, std::span<const uint64_t> keys);
  void send_rows(Kind kind, std::span<const uint64_t> keys, std::span<const float> rows,
                 uint32_t width);
  void send(Kind kind, const detail::Route& route, const float* rows, uint32_t width);

  TableShard& shard_;
  TableSpec spec_;
  detail::Mail mail_;
  uint64_t id_;
  uint64_t seed_;
  uint64_t step_;
  uint32_t partitions_;
  detail::Route pulled_;
  std::vector<float> rows_;  // Both in the order of pulled_.keys.
  std::vector<float> gradients_;
};

// A named array of spec.width floats, with the timing and the optimisers of a table. It is cut into
// pieces of 1,024, which spread over the partitions and are what spec.initialize() fills.
class DenseVariable {
 public:
  template <class Here>
  DenseVariable(Here& here, TableShard& shard, TableSpec spec, const Context& context)
      : DenseVariable(shard, std::move(spec), context, detail::Mail::of(here)) {}

  void pull() { table_.pull(keys_); }
  // Empty unless it was pulled two steps ago.
  std::span<const float> values() const { return values_; }
  void push(std::span<const float> gradient) { table_.push(keys_, padded(gradient)); }
  void set(std::span<const float> values) { table_.set(keys_, padded(values)); }

 private:
  DenseVariable(TableShard& shard, TableSpec spec, const Context& context, detail::Mail mail);
  std::vector<float> padded(std::span<const float> values) const;

  size_t size_;
  SparseTable table_;
  std::vector<uint64_t> keys_;
  std::vector<float> values_;
};

}  // namespace bsp
