// Fits an app's class to the plugin boundary.
#pragma once

#include <utility>

#include "bsp/detail/app.h"
#include "bsp/detail/field_types.h"
#include "bsp/detail/mail_uses.h"
#include "bsp/detail/members.h"
#include "bsp/detail/observing.h"
#include "bsp/detail/partition_input.h"
#include "bsp/detail/reductions.h"
#include "bsp/flags.h"
#include "bsp/model.h"
#include "bsp/output.h"
#include "bsp/results.h"

namespace bsp {
template <class App>
class Partition;
}

namespace bsp::detail {

template <class T>
struct Box final : Value {
  T value{};

  Box() = default;
  explicit Box(T&& from) : value(std::move(from)) {}

  void save([[maybe_unused]] Writer& out) const override {
    if constexpr (storable<T>()) detail::save(out, value);
  }
  void load([[maybe_unused]] std::string_view bytes) override {
    if constexpr (storable<T>()) {
      Reader in(bytes);
      detail::load(in, value);
    }
  }
  std::vector<std::string> field_types() const override {
    std::vector<std::string> types;
    if constexpr (storable<T>()) add_field_types<T>(types);
    return types;
  }
};

template <class A>
constexpr Input input_of() {
  if constexpr (member::Input::is_in<A>()) return A::kInput;
  return Input::kTable;
}

template <class A>
constexpr bool needs_every_partition() {
  if constexpr (member::NeedsEveryPartition::is_in<A>()) return A::kNeedsEveryPartition;
  return false;
}

template <class A>
using SourceOf =
    std::conditional_t<input_of<A>() == Input::kLines, Lines,
                       std::conditional_t<input_of<A>() == Input::kEdges, graph::EdgeTable, Table>>;

template <class A>
concept TakesValidation =
    requires(const A& app, Context& context) { app.load(Table(), Table(), context); };

template <class A>
concept HasLoad = TakesValidation<A> || member::Load::is_in<const A, SourceOf<A>, Context&>();

template <class A>
auto load_data(const A& app, SourceOf<A>&& source, Table&& validation, Context& context) {
  if constexpr (TakesValidation<A>) {
    return app.load(std::move(source), std::move(validation), context);
  } else if constexpr (HasLoad<A>) {
    return app.load(std::move(source), context);
  } else {
    return std::move(source);
  }
}

template <class A>
using DataOf = decltype(load_data(std::declval<const A&>(), {}, {}, std::declval<Context&>()));

template <class A>
struct BroadcastOf : std::type_identity<typename A::State> {};
template <class A>
  requires requires { typename A::Broadcast; }
struct BroadcastOf<A> : std::type_identity<typename A::Broadcast> {};

template <class A>
struct CacheOf : std::type_identity<char> {};
template <class A>
  requires requires { typename A::Cache; }
struct CacheOf<A> : std::type_identity<typename A::Cache> {};

template <class A>
struct MessageOf : std::type_identity<char> {};
template <class A>
  requires requires { typename A::Message; }
struct MessageOf<A> : std::type_identity<typename A::Message> {};

template <class A, class Message = typename MessageOf<A>::type>
concept CombinesMessages = requires { typename A::Message; } &&
                           member::CombineMessages::is_in<const A, Changed<Message>, Message&>();

template <class A>
class Adapter final : public App {
  using State = typename A::State;
  using Partial = typename A::Partial;
  using Broadcast = typename BroadcastOf<A>::type;
  using Data = DataOf<A>;
  using Cache = typename CacheOf<A>::type;

  template <class Member, class... Arguments>
  static constexpr bool kHas = Member::template is_in<const A, Arguments...>();

  static constexpr bool kHasOptions = kHas<member::Options>;
  static constexpr bool kHasBroadcast = kHas<member::BroadcastType>;
  static constexpr bool kHasCache = requires { typename A::Cache; };
  static constexpr bool kIsStateful = requires { typename A::Shard; };
  static constexpr bool kHasScorer = kHas<member::Scorer>;
  static constexpr bool kHasInit = kHas<member::Init, Context&>;
  static constexpr bool kHasCombine = kHas<member::Combine, Changed<Partial>, const Partial&>;
  static constexpr bool kHasCompleted = kHas<member::Completed, const Completion&>;
  static constexpr bool kHasNeedsData = kHas<member::NeedsData, const Cache&>;
  static constexpr bool kWritesParts =
      kHas<member::Write, std::conditional_t<kIsStateful, Partition<A>&, const Data&>,
           const Broadcast&, Changed<PartFile>, Context&>;
  static constexpr bool kTakesResults =
      requires(A app, State state, Results<Partial> results, Context context) {
        app.update(state, results, context);
      };
  static constexpr bool kAccumulates = kHas<member::Accumulates, const Broadcast&>;
  static constexpr bool kChooses = kHas<member::Combines>;
  static constexpr bool kCombines = kChooses || !kTakesResults;

  static_assert(storable<State>(), "State cannot be stored: see bsp/archive.h");
  static_assert(storable<Partial>(), "Partial cannot be stored: see bsp/archive.h");
  static_assert(storable<Broadcast>(), "Broadcast cannot be stored: see bsp/archive.h");
  static_assert(!kIsStateful || !kHasCache, "an app with a Shard has no Cache");

  static constexpr auto kMembers = std::to_array<OptionalMember>({
      {"Options", kHasOptions},
      {"kInput", kHas<member::Input>},
      {"kNeedsEveryPartition", kHas<member::NeedsEveryPartition>},
      {"init", kHasInit},
      {"load", HasLoad<A>},
      {"Broadcast", kHasBroadcast},
      {"Cache", kHasCache},
      {"needs_data", kHasNeedsData},
      {"accumulates", kAccumulates},
      {"combine", kHasCombine},
      {"combines", kChooses},
      {"Shard", kIsStateful},
      {"combine_messages", CombinesMessages<A>},
      {"write", kWritesParts},
      {"Scorer", kHasScorer},
      {"master_observers", ObservesMaster<A>},
      {"worker_observers", ObservesWorkers<A>},
      {"completed", kHasCompleted},
  });

 public:
  Adapter(std::string_view name, std::string_view description)
      : name_(name), description_(description) {
    if constexpr (kIsStateful) MailUses::of<A>().check();
  }

  Traits traits() const override {
    Traits traits{name_,
                  description_,
                  input_of<A>(),
                  combines(),
                  kHasBroadcast,
                  kHasCache,
                  kWritesParts,
                  needs_every_partition<A>() || kIsStateful,
                  storable<Data>(),
                  TakesValidation<A>,
                  kHasScorer,
                  ObservesWorkers<A>,
                  kIsStateful,
                  HasLoad<A>,
                  members()};
    if constexpr (input_of<A>() == Input::kEdges) traits.graph = &app_.options.graph;
    return traits;
  }

  void declare([[maybe_unused]] Flags& flags) override {
    if constexpr (kHasOptions) {
      static_assert(member::Declare::is_in<decltype(app_.options), Changed<Flags>>(),
                    "Options needs: void declare(bsp::Flags&)");
      app_.options.declare(flags);
    }
  }

  ValuePtr make(Kind kind) const override {
    if (kind == Kind::kState) return std::make_unique<Box<State>>();
    if (kind == Kind::kBroadcast) return std::make_unique<Box<Broadcast>>();
    if (kind == Kind::kPartial) return std::make_unique<Box<Partial>>();
    if constexpr (storable<Data>()) {
      if (kind == Kind::kData) return std::make_unique<Box<Data>>();
    }
    if constexpr (kHasCache) {
      if (kind == Kind::kCache) return std::make_unique<Box<Cache>>();
    }
    if constexpr (kIsStateful) {
      static_assert(storable<typename A::Shard>(), "Shard cannot be stored: see bsp/archive.h");
      if (kind == Kind::kShard) return std::make_unique<Box<typename A::Shard>>();
    }
    if constexpr (kIsStateful && requires { typename A::Base; }) {
      static_assert(storable<typename A::Base>(), "Base cannot be stored: see bsp/archive.h");
      if (kind == Kind::kBase) return std::make_unique<Box<typename A::Base>>();
    }
    return nullptr;
  }

  std::unique_ptr<Scorer> scorer([[maybe_unused]] const Json& result) const override {
    if constexpr (kHasScorer) {
      return std::make_unique<typename A::Scorer>(result);
    }
    return nullptr;
  }

  ValuePtr load(PartitionInput input, Context& context) const override {
    auto& source = std::get<SourceOf<A>&>(std::tie(input.table, input.lines, input.edges));
    return std::make_unique<Box<Data>>(
        load_data(app_, std::move(source), std::move(input.validation), context));
  }

  void restore(const Value& data, const Value& state, Value& cache,
               Context& context) const override {
    if constexpr (kHasCache) {
      static_assert(kHas<member::Restore, const Data&, const State&, Changed<Cache>, Context&>,
                    "an app with a Cache needs restore()");
      app_.restore(as<Data>(data), as<State>(state), as<Cache>(cache), context);
    }
  }

  bool needs_data(const Value& cache, const Value&) const override {
    if constexpr (kHasNeedsData) {
      static_assert(storable<Data>(), "with needs_data(), Data must be storable");
      return app_.needs_data(as<Cache>(cache));
    }
    return true;
  }

  bool accumulates(const Value& broadcast) const override {
    if constexpr (kAccumulates) return combines() && app_.accumulates(as<Broadcast>(broadcast));
    return false;
  }

  void clear(Value& partial) const override { reset(as<Partial>(partial)); }

  void compute(const Value& data, Value* cache, const Value& broadcast, Value& partial,
               Context& context) const override {
    if constexpr (kHasCache) {
      compute_with<const Data&, Changed<Cache>, const Broadcast&>(as<Partial>(partial), context,
                                                                  as<Data>(data), as<Cache>(*cache),
                                                                  as<Broadcast>(broadcast));
    } else if constexpr (!kIsStateful) {
      compute_with<const Data&, const Broadcast&>(as<Partial>(partial), context, as<Data>(data),
                                                  as<Broadcast>(broadcast));
    }
  }

  void write(const Value& data, const Value& broadcast, PartFile& file,
             Context& context) const override {
    if constexpr (kWritesParts && !kIsStateful) {
      app_.write(as<Data>(data), as<Broadcast>(broadcast), file, context);
      count_formulas(file, context);
    }
  }

  void compute_at(ShardAccess& shard_access, const Value& broadcast, Value& partial,
                  Context& context) const override {
    if constexpr (kIsStateful) {
      Partition<A> here(app_, shard_access, context);
      compute_with<Partition<A>&, const Broadcast&>(as<Partial>(partial), context, here,
                                                    as<Broadcast>(broadcast));
      here.seal_letters();
    }
  }

  void write_at(ShardAccess& shard_access, const Value& broadcast, PartFile& file,
                Context& context) const override {
    if constexpr (kWritesParts && kIsStateful) {
      Partition<A> here(app_, shard_access, context);
      here.table_uses().is_last = true;
      app_.write(here, as<Broadcast>(broadcast), file, context);
      here.check_tables();
      count_formulas(file, context);
    }
  }

  void combine(Value& into, const Value& next) const override {
    if constexpr (kCombines) {
      Partial& total = as<Partial>(into);
      auto& other = const_cast<Partial&>(as<Partial>(next));
      [[maybe_unused]] auto all_reduced = visit_reductions(total, other, kReduce);
      if constexpr (kHasCombine) {
        // Between hosts the arrays are elsewhere at this moment, and the result must not show it.
        const ReductionsGuard guard(total);
        const ReductionsGuard other_guard(other);
        change(total,
               [&]() -> decltype(auto) { return app_.combine(total, std::as_const(other)); });
      } else {
        static_assert(decltype(all_reduced)::value,
                      "Partial has a field that is no bsp::Sum, Min or Max: write combine(), or "
                      "have update() take bsp::Results<Partial>&");
      }
    }
  }

  void combine_encoded(Value& into, std::string_view next, Value& scratch) const override {
    Reader in(next);
    load_all_but_arrays(in, as<Partial>(scratch), as<Partial>(into),
                        [](auto& array, std::string_view bytes) { array.reduce_bytes(bytes); });
    combine(into, scratch);
  }

  void load_head(Value& head, std::string_view encoded,
                 std::vector<std::string_view>& arrays) const override {
    Reader in(encoded);
    load_all_but_arrays(in, as<Partial>(head), as<Partial>(head),
                        [&](auto&, std::string_view bytes) { arrays.push_back(bytes); });
  }

  std::vector<std::string_view> arrays(const Value& partial) const override {
    std::vector<std::string_view> all;
    visit_arrays(as<Partial>(partial), [&](auto& array) {
      all.emplace_back(reinterpret_cast<const char*>(array.data()), array.size() * sizeof array[0]);
    });
    return all;
  }

  std::vector<char*> resize_arrays(Value& partial,
                                   const std::vector<uint64_t>& bytes) const override {
    std::vector<char*> all;
    visit_arrays(as<Partial>(partial), [&](auto& array) {
      array.resize_for_overwrite(bytes[all.size()] / sizeof array[0]);
      all.push_back(reinterpret_cast<char*>(array.data()));
    });
    return all;
  }

  void swap_arrays(Value& partial, Value& other) const override {
    swap_array_fields(as<Partial>(partial), as<Partial>(other));
  }

  void reduce_slice(size_t array, std::string& into, std::string_view next) const override {
    size_t index = 0;
    visit_arrays(fresh<Partial>(), [&](auto& field) {
      if (index++ == array) field.reduce_slice(into, next);
    });
  }

  void init(Value& state, Context& context) const override {
    if constexpr (kHasInit) as<State>(state) = app_.init(context);
  }

  void broadcast(const Value& state, Value& out) const override {
    if constexpr (kHasBroadcast) {
      static_assert(kHas<member::Broadcast, const State&, Changed<Broadcast>>,
                    "an app with a Broadcast type needs broadcast()");
      app_.broadcast(as<State>(state), reset(as<Broadcast>(out)));
    }
  }

  Next update(Value& state, Value& partial, ResultSource& source, Context& context) const override {
    if constexpr (kCombines) {
      check_update<Partial>();
      if (combines()) return app_.update(as<State>(state), as<Partial>(partial), context);
    }
    if constexpr (kTakesResults || kChooses) {
      check_update<Results<Partial>>();
      Results<Partial> results(source, as<Partial>(partial));
      return app_.update(as<State>(state), results, context);
    }
    __builtin_unreachable();
  }

  void finish(const Value& state, Output& output) const override {
    static_assert(kHas<member::Finish, const State&, Changed<Output>>, "an app needs finish()");
    app_.finish(as<State>(state), output);
  }

  std::unique_ptr<Observers> observers(Side side) const override {
    return observers_of<Box<State>>(app_, side);
  }

  void completed([[maybe_unused]] const Completion& completion) const override {
    if constexpr (kHasCompleted) app_.completed(completion);
  }

 private:
  // An app that wraps a user's class lists the members of that.
  static std::span<const OptionalMember> members() {
    if constexpr (requires { A::kWrappedMembers; }) return A::kWrappedMembers;
    return kMembers;
  }

  // A copy of the Context would lose request_checkpoint().
  template <class Total>
  static void check_update() {
    static_assert(kHas<member::Update, Changed<State>, Total&, Context&> &&
                      kHas<member::Update, State&, Total&, Changed<Context>>,
                  "an app needs update()");
  }

  static void count_formulas(const PartFile& file, const Context& context) {
    if (file.formulas() == 0) return;
    context.count("formulas made text by a leading apostrophe",
                  static_cast<int64_t>(file.formulas()));
  }

  bool combines() const {
    if constexpr (kChooses) return app_.combines();
    return kCombines;
  }

  template <class T>
  static T& as(Value& value) {
    return static_cast<Box<T>&>(value).value;
  }
  template <class T>
  static const T& as(const Value& value) {
    return static_cast<const Box<T>&>(value).value;
  }

  template <class T>
  static const T& fresh() {
    static const T kFresh{};
    return kFresh;
  }

  // Copying, unlike moving, keeps the capacity of the vectors in `value`.
  template <class T>
  static T& reset(T& value) {
    return value = fresh<T>();
  }

  template <class... Inputs>
  void compute_with(Partial& partial, Context& context,
                    typename Argument<Inputs>::Usual... inputs) const {
    if constexpr (Takes<member::Compute, const A, Inputs..., Partial&, Context&>) {
      static_assert(kHas<member::Compute, Inputs..., Partial&, Context&> &&
                    kHas<member::Compute, decltype(inputs)..., Changed<Partial>, Context&>);
      app_.compute(inputs..., partial, context);
    } else {
      static_assert(!kAccumulates, "with accumulates(), compute() takes the Partial to add to");
      static_assert(kHas<member::Compute, Inputs..., Context&>, "an app needs compute()");
      partial = app_.compute(inputs..., context);
    }
  }

  std::string_view name_;
  std::string_view description_;
  A app_{};
};

}  // namespace bsp::detail
