// Finds an app's members by name, so that one which cannot be used as it is written fails to
// compile instead of being passed over.
#pragma once

#include <type_traits>
#include <utility>

namespace bsp::detail {

// Among the arguments of a call: a T& that the member is there to change.
template <class T>
struct Changed;

// A reference binds to it, but a parameter that is a copy cannot be made of it.
template <class T>
struct OnlyReference {
  OnlyReference(const OnlyReference&) = delete;
  operator T&() const;
  operator T&&() const;
};

template <class T>
struct Argument {
  using Usual = T;
  using Temporary = T;
  using Reference = T;
};
template <class T>
  requires(!std::is_empty_v<T>)
struct Argument<Changed<T>> {
  using Usual = T&;
  using Temporary = T&&;
  using Reference = OnlyReference<T>&;
};
// Nothing is lost with a copy of an empty struct.
template <class T>
struct Argument<Changed<T>> : Argument<T&> {};

template <class Member, class T, class... Arguments>
concept Takes = Member::template kTakes<T, typename Argument<Arguments>::Usual...>;

// Only a copy or a const reference takes a temporary.
template <class Member, class T, class... Arguments>
concept TakesACopy = Member::template kTakes<T, typename Argument<Arguments>::Temporary...> &&
                     !Member::template kTakes<T, typename Argument<Arguments>::Reference...>;

// A name that both bases have is ambiguous, even if it is private, overloaded or a template.
template <class T, class Rival>
struct Beside : std::remove_const_t<T>, Rival {};

template <class Member, class T>
concept Names = Member::template kIsPublic<T> ||
                (std::is_class_v<T> && !std::is_final_v<T> &&
                 !Member::template kIsPublic<Beside<T, typename Member::Rival>>);

#define BSP_NAME(name) \
  struct Rival {       \
    int name;          \
  };                   \
  template <class T>   \
  static constexpr bool kIsPublic = requires { &T::name; } || requires { typename T::name; }

// Member::is_in<T>() says whether T has that type or constant.
#define BSP_DECLARATION(Member, name)                                            \
  struct Member {                                                                \
    BSP_NAME(name);                                                              \
    template <class T>                                                           \
    static constexpr bool is_in() {                                              \
      static_assert(kIsPublic<T> || !Names<Member, T>, #name " must be public"); \
      return kIsPublic<T>;                                                       \
    }                                                                            \
  }

// Member::is_in<T, Arguments...>() says whether T has that function.
#define BSP_FUNCTION(Member, name, form)                                                     \
  struct Member {                                                                            \
    BSP_NAME(name);                                                                          \
    template <class T, class... Arguments>                                                   \
    static constexpr bool kTakes =                                                           \
        requires { std::declval<T&>().name(std::declval<Arguments>()...); };                 \
    template <class T, class... Arguments>                                                   \
    static constexpr bool is_in() {                                                          \
      constexpr bool kIsCalled = Takes<Member, T, Arguments...>;                             \
      static_assert(kIsCalled || !Names<Member, T>,                                          \
                    #name "() must be public, and of the form: " form                        \
                          ". If it is a helper of your own, give it another name");          \
      static_assert(!kIsCalled || !TakesACopy<Member, T, Arguments...>,                      \
                    #name "() lacks an &, so that its changes would be lost. Write: " form); \
      return kIsCalled;                                                                      \
    }                                                                                        \
  }

namespace member {

BSP_DECLARATION(Options, Options);
BSP_DECLARATION(BroadcastType, Broadcast);
BSP_DECLARATION(Scorer, Scorer);
BSP_DECLARATION(Input, kInput);
BSP_DECLARATION(NeedsEveryPartition, kNeedsEveryPartition);

BSP_FUNCTION(Declare, declare, "void declare(bsp::Flags&)");
BSP_FUNCTION(Init, init, "State init(bsp::Context&) const");
BSP_FUNCTION(Load, load, "Data load(const bsp::Table& or bsp::Lines&, bsp::Context&) const");
BSP_FUNCTION(Broadcast, broadcast, "void broadcast(const State&, Broadcast& out) const");
BSP_FUNCTION(Restore, restore,
             "void restore(const Data&, const State&, Cache&, bsp::Context&) const");
BSP_FUNCTION(NeedsData, needs_data, "bool needs_data(const Cache&) const");
BSP_FUNCTION(Accumulates, accumulates, "bool accumulates(const Broadcast&) const");
BSP_FUNCTION(Compute, compute,
             "Partial compute(const Data& or bsp::Partition<App>&, [Cache&,] const State&, "
             "bsp::Context&) const, or with Partial& out before the Context");
BSP_FUNCTION(Combine, combine, "void combine(Partial& into, const Partial& next) const");
BSP_FUNCTION(Combines, combines, "bool combines() const");
BSP_FUNCTION(CombineMessages, combine_messages,
             "void combine_messages(Message& into, const Message& next) const");
BSP_FUNCTION(Update, update,
             "bsp::Next update(State&, const Partial& or bsp::Results<Partial>&, bsp::Context&) "
             "const");
BSP_FUNCTION(Write, write,
             "void write(const Data& or bsp::Partition<App>&, const State&, bsp::PartFile&, "
             "bsp::Context&) const");
BSP_FUNCTION(Finish, finish, "void finish(const State&, bsp::Output&) const");
BSP_FUNCTION(Completed, completed, "void completed(const bsp::Completion&) const");
BSP_FUNCTION(MasterObservers, master_observers, "auto master_observers() const");
BSP_FUNCTION(WorkerObservers, worker_observers, "auto worker_observers() const");

// Of an observer.
BSP_FUNCTION(BeforeJob, before_job, "void before_job([const State&,] bsp::Context&)");
BSP_FUNCTION(BeforeStep, before_step, "void before_step([const State&,] bsp::Context&)");
BSP_FUNCTION(AfterStep, after_step, "void after_step([const State&,] bsp::Context&)");
BSP_FUNCTION(AfterJob, after_job, "void after_job([const State&,] bsp::Context&)");

// Of a vertex program.
BSP_DECLARATION(Aggregate, Aggregate);
BSP_DECLARATION(Traits, kTraits);
BSP_FUNCTION(UpdateRound, update,
             "bsp::Next update(const Aggregate&, uint64_t round, bsp::Context&) const");
BSP_FUNCTION(FinishRounds, finish, "void finish(const Aggregate&, bsp::Output&) const");
BSP_FUNCTION(Cell, cell, "auto cell(const Value&) const");

}  // namespace member

#undef BSP_NAME
#undef BSP_DECLARATION
#undef BSP_FUNCTION

}  // namespace bsp::detail
