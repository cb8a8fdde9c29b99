// Stateful partitions that misbehave on cue. The result changes if a letter is lost, doubled, late
// or out of order, or if any byte of a Shard or a Base is recovered wrongly.
#include <bit>

#include "bsp/partition.h"
#include "cues.h"

namespace {

uint64_t fold(uint64_t hash, uint64_t value) { return bsp::Random(hash, 0, value).bits(); }

struct Courtiers {
  struct Options {
    bsp::ByteSize shard_size{8};
    bsp::ByteSize letter_size{8};
    uint64_t checkpoint_at = 0;
    uint64_t rest = 0;

    void declare(bsp::Flags& flags) {
      flags.add("shard", shard_size, "Size of the ballast in each Shard");
      flags.add("letter", letter_size, "Size of what each partition posts to each");
      flags.add("checkpoint-at", checkpoint_at, "A step that asks to be committed");
      flags.add("rest", rest, "The step in which it converges");
    }
  } options;
  puppet::Cues cues;

  using Message = uint64_t;
  using Base = bsp::Table;  // The rows, regrouped by their first column.
  struct Shard {
    uint64_t hash = 0;
    std::vector<uint64_t> ballast;
  };
  struct State {
    uint64_t hash = 0;
    uint64_t rows = 0;
  };
  struct Partial {
    bsp::Sum<uint64_t> hash;
    bsp::Sum<uint64_t> rows;
  };
  using Here = bsp::Partition<Courtiers>;

  bsp::Table load(bsp::Table table, bsp::Context& context) const {
    cues.play("load", 0, context.partition);
    return table;
  }

  Message combine_messages(const Message& a, const Message& b) const { return fold(a, b); }

  Partial compute(Here& here, const State& state, bsp::Context& context) const {
    if (context.step == 1) {
      const bsp::Table& table = here.input();
      scatter_rows(here, table, [&](uint32_t row) { return key_of(table, row); });
      here.drop_input();
      return {};
    }
    Shard& shard = here.shard();
    if (context.step == 2) {
      here.edit_base() = gather_rows(here, context);
      shard.ballast.resize(options.shard_size.bytes / sizeof(uint64_t));
    } else {
      read_mail(here, shard);
    }
    for (uint64_t& word : shard.ballast) shard.hash = word += shard.hash * 31 + 1;
    // Before the cue, so that a call that fails leaves a Shard that must not be used again.
    shard.hash = fold(shard.hash, state.hash);
    cues.play("compute", context.step, context.partition);
    const bsp::Table& table = here.base();
    for (uint32_t row = 0; row < table.rows; ++row)
      here.send(key_of(table, row) % 100, shard.hash + row);
    const std::vector<uint64_t> letter(options.letter_size.bytes / sizeof(uint64_t), shard.hash);
    for (uint32_t to = 0; to < context.partitions; ++to) here.post(to, letter);
    return {shard.hash, table.rows};
  }

  static uint64_t key_of(const bsp::Table& table, uint32_t row) {
    return bsp::scramble(std::bit_cast<uint64_t>(table.numbers[0][row]));
  }

  static void read_mail(Here& here, Shard& shard) {
    here.receive(
        [&](uint64_t key, uint64_t message) { shard.hash = fold(shard.hash, key ^ message); });
    here.collect<std::vector<uint64_t>>([&](uint32_t from, const std::vector<uint64_t>& words) {
      for (const uint64_t word : words) shard.hash = shard.hash * 31 + word + from;
    });
  }

  bsp::Next update(State& state, const Partial& total, bsp::Context& context) const {
    cues.play("update", context.step, 0);
    state = {fold(state.hash, total.hash), total.rows};
    if (context.step == options.checkpoint_at) context.request_checkpoint();
    if (context.step == options.rest) return bsp::Next::kConverged;
    return context.step == 1 ? bsp::Next::kSetUp : bsp::Next::kContinue;
  }

  void write(Here& here, const State&, bsp::PartFile& file, bsp::Context& context) const {
    cues.play("write", 0, context.partition);
    file.row("rows", "hash");
    file.row(here.base().rows, here.shard().hash);
  }

  void finish(const State& state, bsp::Output& output) const {
    output.result["rows"] = state.rows;
    output.result["hash"] = std::to_string(state.hash);
  }
};

}  // namespace

BSP_APP(Courtiers, "courtiers", "Stateful partitions that write to each other");
