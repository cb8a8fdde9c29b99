// All that an app includes. The runtime owns the loop; an app is one class:
//
//   struct Mean {
//     struct State { double mean = 0; };
//     struct Partial { bsp::Sum<double> sum; };
//
//     Partial compute(const bsp::Table& table, const State&, bsp::Context&) const;
//     bsp::Next update(State& state, const Partial& total, bsp::Context&) const;
//     void finish(const State& state, bsp::Output& output) const;
//   };
//   BSP_APP(Mean, "mean", "The mean of the first column");
//
// Types. Plain structs are stored and sent field by field (see archive.h).
//   State      All that the master knows. It is committed, and survives every crash.
//   Partial    One partition's answer in one step.
//   Broadcast  Optional: the part of State that workers need.
//   Cache      Optional: what a partition derives from step to step.
//   Shard      Optional: what a partition keeps, if State cannot rebuild it (see partition.h).
//   Options    Optional: a member `Options options` with `void declare(bsp::Flags&)`.
//   Scorer     Optional: lets `bsp-run predict` use this app's models (see model.h).
//   kInput     Optional: `static constexpr bsp::Input kInput`; the default is Input::kTable.
//   kNeedsEveryPartition   Optional, likewise: if true, --min-ratio does not apply to this app.
//
// On workers, for many partitions at once on many threads. Data is what load() returns, or Table.
//   Data load(const Table&, Context&)             Optional; takes `const Lines&` for Input::kLines.
//   Data load(Table training, Table validation, Context&)   Instead, to have --validation.
//   Partial compute(const Data&, [Cache&,] const Broadcast&, Context&)
//   void compute(const Data&, [Cache&,] const Broadcast&, Partial& out, Context&)
//                                                 `out` starts as Partial{}, but keeps its buffers.
//   bool accumulates(const Broadcast&)            Optional. In this step, answers combine to the
//                                                 same bits in any order, as integers do, so `out`
//                                                 may hold other partitions' already: add to it.
//   void restore(const Data&, const State&, Cache&, Context&)
//                                                 Rebuilds a new Cache for the coming step.
//   bool needs_data(const Cache&)                 Optional. If not, the Data waits on disk for the
//                                                 next restore(), and compute() gets Data{}.
//   void write(const Data&, const Broadcast&, PartFile&, Context&)   Optional last pass.
//
// Anywhere:
//   void combine(Partial& into, const Partial& next)   For the fields that are no reduction.
//                                                 The reductions in `into` already include those
//                                                 of `next`, and changes to them are undone.
//
// On the master:
//   State init(Context&)                          Optional.
//   void broadcast(const State&, Broadcast& out)  With a Broadcast type.
//   Next update(State&, const Partial& total, Context&)   Without const, it may take the arrays.
//   Next update(State&, Results<Partial>&, Context&)   Instead, to see each answer uncombined.
//   bool combines()                               With both forms of update(): which to use.
//   void finish(const State&, Output&)
//
// To watch the job (see observers.h): master_observers(), worker_observers() and completed().
//
// Every member is const, and a function of its arguments and options alone: any call may be made
// again, in another process, and must give the same bits. Throw InputError to refuse the input.
// Any other exception fails the job once it has repeated.
#pragma once

#include <nlohmann/json.hpp>

#include "bsp/archive.h"
#include "bsp/context.h"
#include "bsp/detail/adapter.h"
#include "bsp/detail/libraries.h"
#include "bsp/flags.h"
#include "bsp/model.h"
#include "bsp/observers.h"
#include "bsp/output.h"
#include "bsp/random.h"
#include "bsp/reduce.h"
#include "bsp/results.h"
#include "bsp/store.h"
#include "bsp/table.h"

#if __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error "Build without -ffast-math, -Ofast and their parts: gaps are NaN, and sums keep their order"
#endif

// Makes a class the app of this plugin library.
#define BSP_APP(Class, name, description)                                                      \
  extern "C" [[gnu::visibility("default")]] const int bsp_plugin_abi = ::bsp::detail::kAbi;    \
  extern "C" [[gnu::visibility("default")]] const char bsp_plugin_libraries[] = BSP_LIBRARIES; \
  extern "C" [[gnu::visibility("default")]] ::bsp::detail::App* bsp_plugin_create() {          \
    return new ::bsp::detail::Adapter<Class>(name, description);                               \
  }                                                                                            \
  static_assert(true)
