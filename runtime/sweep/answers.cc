#include "runtime/sweep/answers.h"

#include "coordinator/protocol/combine_tree.h"
#include "runtime/sweep/orders.h"

namespace bsp::runtime::sweep {

void Envelope::note(std::optional<Trouble> trouble) {
  if (trouble && (!head.trouble || trouble->partition < head.trouble->partition))
    head.trouble = std::move(trouble);
}

void Envelope::add(const Envelope& next) {
  head.is_active |= next.head.is_active;
  note(next.head.trouble);
  head.parts.insert(head.parts.end(), next.head.parts.begin(), next.head.parts.end());
  remarks.add(next.remarks);
}

std::string_view Envelope::open(detail::Reader& in) {
  detail::load(in, head);
  remarks.load(in);
  return take_sized(in);
}

Answers::Answers(const Plan& plan) : lanes(plan.lanes()), plan_(plan) {
  for (Answer& answer : lanes) answer.partial = plan.any_app().make(Kind::kPartial);
}

void Answers::save(detail::Writer& out) const {
  for (const Answer& answer : lanes) {
    detail::save(out, answer.envelope.head);
    answer.envelope.remarks.save(out);
    save_sized(out, *answer.partial);
  }
}

void Answers::load(std::string_view bytes) {
  detail::Reader in(bytes);
  for (Answer& answer : lanes) answer.partial->load(answer.envelope.open(in));
}

void Answers::clear() {
  for (Answer& answer : lanes) {
    answer.envelope.head = {};
    answer.envelope.remarks.clear();
    plan_.any_app().clear(*answer.partial);
  }
}

template <class Combine>
void Answers::merge(Envelope& into, const Envelope& next, const Combine& combine) const {
  into.add(next);
  if (into.head.trouble || !into.head.computed) return;
  const Trial& trial = plan_.trials()[*into.head.computed];
  into.note(trouble_in(trial.name, [&] { combine(*trial.app); }));
}

void Answers::combine(const Answers& next) {
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    merge(lanes[lane].envelope, next.lanes[lane].envelope, [&](const detail::App& app) {
      app.combine(*lanes[lane].partial, *next.lanes[lane].partial);
    });
  }
}

void Answers::combine_encoded(std::string_view next, Answers& scratch) {
  detail::Reader in(next);
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    Answer& spare = scratch.lanes[lane];
    const std::string_view bytes = spare.envelope.open(in);
    merge(lanes[lane].envelope, spare.envelope, [&](const detail::App& app) {
      app.combine_encoded(*lanes[lane].partial, bytes, *spare.partial);
    });
  }
}

void Answers::load_head(std::string_view encoded, std::vector<std::string_view>& arrays) {
  detail::Reader in(encoded);
  for (Answer& answer : lanes)
    plan_.any_app().load_head(*answer.partial, answer.envelope.open(in), arrays);
}

std::vector<std::string_view> Answers::arrays() const {
  std::vector<std::string_view> all;
  for (const Answer& answer : lanes)
    std::ranges::copy(plan_.any_app().arrays(*answer.partial), std::back_inserter(all));
  return all;
}

std::vector<char*> Answers::resize_arrays(const std::vector<uint64_t>& bytes) {
  std::vector<char*> all;
  for (Answer& answer : lanes) {
    const std::vector<uint64_t> rest(bytes.begin() + std::ssize(all), bytes.end());
    std::ranges::copy(plan_.any_app().resize_arrays(*answer.partial, rest),
                      std::back_inserter(all));
  }
  return all;
}

void Answers::swap_arrays(Answers& other) {
  for (size_t lane = 0; lane < lanes.size(); ++lane)
    plan_.any_app().swap_arrays(*lanes[lane].partial, *other.lanes[lane].partial);
}

void Answers::gather(detail::ResultSource& results) {
  clear();
  Envelope next;
  for (uint32_t partition = 0; partition < results.partitions(); ++partition) {
    detail::Reader in(results.read(partition).value());
    for (Answer& answer : lanes) {
      next.open(in);
      answer.envelope.add(next);
    }
  }
}

std::optional<std::string_view> LaneResults::read(uint32_t partition) {
  detail::Reader in(all_.read(partition).value());
  for (size_t lane = 0; lane < lane_; ++lane) passed_.open(in);
  return passed_.open(in);
}

ValuePtr LaneResults::total_of(coord::Range node, const detail::App& app) {
  if (node.size() == 1) {
    ValuePtr partial = app.make(Kind::kPartial);
    partial->load(read(node.begin).value());
    return partial;
  }
  ValuePtr total = total_of({node.begin, coord::tree_middle(node)}, app);
  app.combine(*total, *total_of({coord::tree_middle(node), node.end}, app));
  return total;
}

}  // namespace bsp::runtime::sweep
