// Fits an app's observers to the plugin boundary. See bsp/observers.h.
#pragma once

#include <memory>
#include <tuple>
#include <utility>

#include "bsp/detail/app.h"
#include "bsp/detail/members.h"

namespace bsp::detail {

#define BSP_NOTIFY(name, When)                                  \
  if constexpr (member::When::is_in<O, Arguments&...>()) {      \
    if (moment == Moment::k##When) observer.name(arguments...); \
  }

template <class O, class... Arguments>
void notify_one([[maybe_unused]] O& observer, [[maybe_unused]] Moment moment,
                [[maybe_unused]] Arguments&... arguments) {
  BSP_NOTIFY(before_job, BeforeJob)
  BSP_NOTIFY(before_step, BeforeStep)
  BSP_NOTIFY(after_step, AfterStep)
  BSP_NOTIFY(after_job, AfterJob)
}
#undef BSP_NOTIFY

// BoxedState is void on a worker.
template <class BoxedState, class... Each>
class ObserverSet final : public Observers {
 public:
  explicit ObserverSet(std::tuple<Each...> all) : all_(std::move(all)) {}

  void notify(Moment moment, [[maybe_unused]] const Value* state, Context& context) override {
    if constexpr (std::is_void_v<BoxedState>) {
      notify_all(std::index_sequence_for<Each...>(), moment, context);
    } else {
      notify_all(std::index_sequence_for<Each...>(), moment,
                 static_cast<const BoxedState*>(state)->value, context);
    }
  }

 private:
  template <size_t... kIndex, class... Arguments>
  void notify_all(std::index_sequence<kIndex...>, Moment moment, Arguments&... arguments) {
    if (moment == Moment::kBeforeJob || moment == Moment::kBeforeStep) {
      (notify_one(std::get<kIndex>(all_), moment, arguments...), ...);
    } else {
      (notify_one(std::get<sizeof...(Each) - 1 - kIndex>(all_), moment, arguments...), ...);
    }
  }

  std::tuple<Each...> all_;
};

template <class BoxedState, class... Each>
std::unique_ptr<Observers> observer_set(std::tuple<Each...> all) {
  return std::make_unique<ObserverSet<BoxedState, Each...>>(std::move(all));
}

template <class BoxedState, class O>
std::unique_ptr<Observers> observer_set(O one) {
  return observer_set<BoxedState>(std::tuple<O>(std::move(one)));
}

template <class A>
concept ObservesMaster = member::MasterObservers::is_in<const A>();
template <class A>
concept ObservesWorkers = member::WorkerObservers::is_in<const A>();

template <class BoxedState, class A>
std::unique_ptr<Observers> observers_of([[maybe_unused]] const A& app, [[maybe_unused]] Side side) {
  if constexpr (ObservesMaster<A>) {
    if (side == Side::kMaster) return observer_set<BoxedState>(app.master_observers());
  }
  if constexpr (ObservesWorkers<A>) {
    if (side == Side::kWorker) return observer_set<void>(app.worker_observers());
  }
  return nullptr;
}

}  // namespace bsp::detail
