// The boundary between bsp-run and a plugin. Apps do not use it directly.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string_view>

#include "bsp/archive.h"
#include "bsp/context.h"
#include "bsp/table.h"

namespace bsp {
class Flags;
class PartFile;
class Scorer;
struct Completion;
struct Output;
}  // namespace bsp

namespace bsp::detail {

// Rises with every change to a type in the public headers.
inline constexpr int kAbi = 5;

// One of the app's values.
class Value {
 public:
  virtual ~Value() = default;
  virtual void save(Writer& out) const = 0;
  virtual void load(std::string_view bytes) = 0;
  // How it is stored: see bsp/detail/field_types.h.
  virtual std::vector<std::string> field_types() const { return {}; }
};
using ValuePtr = std::unique_ptr<Value>;

class ShardAccess;
struct PartitionInput;

class ResultSource {
 public:
  virtual uint32_t partitions() const = 0;
  // Valid until the next call. None for a partition that the step left out.
  virtual std::optional<std::string_view> read(uint32_t partition) = 0;

 protected:
  ~ResultSource() = default;
};

enum class Side { kMaster, kWorker };
enum class Moment { kBeforeJob, kBeforeStep, kAfterStep, kAfterJob };

class Observers {
 public:
  virtual ~Observers() = default;
  // `state` is null on a worker.
  virtual void notify(Moment moment, const Value* state, Context& context) = 0;
};

namespace graph {
struct GraphOptions;
}

struct OptionalMember {
  std::string_view name;
  bool is_found;
};

struct Traits {
  std::string_view name;
  std::string_view description;
  Input input;
  bool combines;
  bool has_broadcast;
  bool has_cache;
  bool writes_parts;
  bool needs_every_partition;
  bool data_is_storable;  // If not, a partition that does not fit in memory is parsed again.
  bool takes_validation;
  bool has_scorer;
  bool observes_workers;
  bool is_stateful;
  bool has_load;
  std::span<const OptionalMember> members;
  const graph::GraphOptions* graph = nullptr;  // Set for Input::kEdges.
};

class App {
 public:
  enum class Kind { kState, kBroadcast, kPartial, kData, kCache, kShard, kBase };

  virtual ~App() = default;

  // Depends on the options.
  virtual Traits traits() const = 0;
  virtual void declare(Flags& flags) = 0;
  virtual ValuePtr make(Kind kind) const = 0;

  // Null if the app offers none.
  virtual std::unique_ptr<Scorer> scorer(const nlohmann::ordered_json& result) const = 0;

  virtual ValuePtr load(PartitionInput input, Context& context) const = 0;
  virtual void restore(const Value& data, const Value& state, Value& cache,
                       Context& context) const = 0;
  virtual bool needs_data(const Value& cache, const Value& broadcast) const = 0;
  virtual bool accumulates(const Value& broadcast) const = 0;
  virtual void clear(Value& partial) const = 0;
  // Into a cleared Partial or, if the app accumulates, any of this step.
  virtual void compute(const Value& data, Value* cache, const Value& broadcast, Value& partial,
                       Context& context) const = 0;
  virtual void write(const Value& data, const Value& broadcast, PartFile& file,
                     Context& context) const = 0;
  // The same two for a stateful app.
  virtual void compute_at(ShardAccess& shard_access, const Value& broadcast, Value& partial,
                          Context& context) const = 0;
  virtual void write_at(ShardAccess& shard_access, const Value& broadcast, PartFile& file,
                        Context& context) const = 0;
  virtual void combine(Value& into, const Value& next) const = 0;

  // The same, without copying the arrays out of `next`. `scratch` is another Partial.
  virtual void combine_encoded(Value& into, std::string_view next, Value& scratch) const = 0;
  // Loads a Partial with its arrays empty, and appends where their bytes lie.
  virtual void load_head(Value& head, std::string_view encoded,
                         std::vector<std::string_view>& arrays) const = 0;

  // A Partial's arrays, numbered in the order of its fields.
  virtual std::vector<std::string_view> arrays(const Value& partial) const = 0;
  virtual std::vector<char*> resize_arrays(Value& partial,
                                           const std::vector<uint64_t>& bytes) const = 0;
  virtual void swap_arrays(Value& partial, Value& other) const = 0;
  virtual void reduce_slice(size_t array, std::string& into, std::string_view next) const = 0;

  virtual void init(Value& state, Context& context) const = 0;
  virtual void broadcast(const Value& state, Value& out) const = 0;
  // `partial` is the total if the app combines, and otherwise a buffer to read `results` into.
  virtual Next update(Value& state, Value& partial, ResultSource& results,
                      Context& context) const = 0;
  virtual void finish(const Value& state, Output& output) const = 0;

  // Null if the app has none.
  virtual std::unique_ptr<Observers> observers(Side side) const = 0;
  virtual void completed(const Completion& completion) const = 0;
};

}  // namespace bsp::detail
