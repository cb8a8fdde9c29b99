// What load() makes of a partition, for trials that may or may not agree on it.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "runtime/job/remarks.h"
#include "runtime/sweep/plan.h"

namespace bsp::runtime::sweep {

struct Loaded {
  std::shared_ptr<detail::Value> data;
  Remarks remarks;
};

// A sweep's Data: the app's own if all trials load alike, and otherwise the rows as they were read.
class Source final : public detail::Value {
 public:
  explicit Source(const Plan& plan);
  Source(const Plan& plan, Table table, Table validation, Lines lines, const Context& outer);
  void save(detail::Writer& out) const override;
  void load(std::string_view bytes) override;

  const Loaded& shared() const { return shared_; }
  Loaded load_for(const Trial& trial, const Context& outer) const;

 private:
  const Plan& plan_;
  Loaded shared_;
  Table table_;
  Table validation_;
  Lines lines_;
};

// What the running trials have loaded from one Source. Equal Data is held once, and Data past the
// worker's budget only for one step.
class Loads {
 public:
  explicit Loads(const Plan& plan) : plan_(plan) {}

  const Loaded* find(const Trial& trial) const;
  const Loaded& add(const Trial& trial, const Source& source, const Context& outer);
  void keep_only(const std::set<uint32_t>& wanted);

 private:
  struct Charge {
    ~Charge() { budget.charge(bytes, 0); }
    io::Budget& budget;
    uint64_t bytes = 0;
    bool fits = false;
    uint64_t checksum = 0;
  };
  struct Held {
    Loaded loaded;
    std::shared_ptr<Charge> charge;
  };

  const Plan& plan_;
  std::map<uint32_t, Held> held_;  // By Trial::load.
};

}  // namespace bsp::runtime::sweep
