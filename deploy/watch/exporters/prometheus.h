// Jobs as Prometheus reads them. The metrics are listed in docs/dashboard.md.
#pragma once

#include <map>
#include <string>

#include "deploy/watch/web/web.h"
#include "runtime/watch/job_view.h"

namespace bsp::deploy {

class PrometheusMetrics {
 public:
  void add(const watch::JobView& view, double now);
  WebResponse response() const;

 private:
  void add_progress(const watch::JobView& view, double now);
  void add_costs(const watch::JobView& view);
  void add_trials(const watch::Trials& trials);
  void add_worker(const event::WorkerSample& worker);
  void put(const std::string& name, const char* help, double value,
           MetricFamily::Labels labels = {});

  std::string job_;
  std::map<std::string, MetricFamily> families_;
};

}  // namespace bsp::deploy
