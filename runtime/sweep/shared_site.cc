#include "runtime/sweep/shared_site.h"

#include <algorithm>
#include <array>

namespace bsp::runtime::sweep {
namespace {

// Before each section of a letter: its ticket and its size. Sections start aligned as it does.
using SectionHead = std::array<uint64_t, 2>;

size_t padding_after(size_t size) { return -size % sizeof(SectionHead); }

bool is_running(uint64_t ticket, const Orders& orders) {
  return std::ranges::any_of(
      orders.lanes, [ticket](const Orders::Order& order) { return order.task.ticket == ticket; });
}

}  // namespace

Holdings::Holdings(const Plan& plan, Kind kind) : plan_(plan), kind_(kind) {}

void Holdings::save(detail::Writer& out) const {
  for (const auto& [ticket, value] : values_) {
    detail::save(out, ticket);
    save_sized(out, *value);
  }
  detail::save<uint64_t>(out, 0);
}

void Holdings::load(std::string_view bytes) {
  values_.clear();
  detail::Reader in(bytes);
  while (const auto ticket = detail::load_new<uint64_t>(in)) at(ticket).load(take_sized(in));
}

const detail::Value* Holdings::find(uint64_t ticket) const {
  const auto held = values_.find(ticket);
  return held == values_.end() ? nullptr : held->second.get();
}

detail::Value& Holdings::at(uint64_t ticket) {
  ValuePtr& value = values_[ticket];
  if (!value) value = plan_.any_app().make(kind_);
  return *value;
}

bool Holdings::holds_more_than(const Orders& orders) const {
  return std::ranges::any_of(values_,
                             [&](const auto& held) { return !is_running(held.first, orders); });
}

void Holdings::keep_only(const Orders& orders) {
  std::erase_if(values_, [&](const auto& held) { return !is_running(held.first, orders); });
}

Bench& Holdings::bench() {
  if (!bench_) bench_ = std::make_unique<Bench>(plan_);
  return *bench_;
}

SharedSite::SharedSite(detail::Site& site, const Orders& orders)
    : site_(site), orders_(orders), shards_(static_cast<Holdings&>(site.shard())) {
  shards_.keep_only(orders);
  if (static_cast<const Holdings&>(site.base()).holds_more_than(orders))
    static_cast<Holdings&>(site.edit_base()).keep_only(orders);
  for (size_t letter = 0; letter < site.letters(); ++letter) {
    const std::string_view bytes = site.letter(letter).bytes;
    for (detail::Reader in(bytes); !in.is_done();) {
      const auto [ticket, size] = detail::load_new<SectionHead>(in);
      const size_t offset = in.take(size + padding_after(size)).data() - bytes.data();
      mail_[ticket].push_back({letter, offset, size});
    }
  }
}

SharedSite::Turn::Turn(SharedSite& shared, size_t lane, std::function<const detail::Value&()> input,
                       bool& has_dropped_input)
    : shared_(shared),
      task_(shared.orders_.lanes[lane].task),
      sections_(shared.mail_[task_.ticket]),
      input_(std::move(input)),
      has_dropped_input_(has_dropped_input) {}

const detail::Value& SharedSite::Turn::input() {
  has_dropped_input_ = false;
  return input_();
}

const detail::Value& SharedSite::Turn::base() {
  const detail::Value* own = static_cast<const Holdings&>(shared_.site_.base()).find(task_.ticket);
  // The app may keep the reference, and then edit the Base.
  return own != nullptr ? *own : edit_base();
}

detail::Value& SharedSite::Turn::edit_base() {
  return static_cast<Holdings&>(shared_.site_.edit_base()).at(task_.ticket);
}

Letter SharedSite::Turn::letter(size_t index) {
  const Section& section = sections_.at(index);
  const Letter whole = shared_.site_.letter(section.letter);
  return {whole.from, whole.bytes.substr(section.offset, section.size)};
}

std::string& SharedSite::Turn::letter_to(uint32_t partition) {
  if (task_.has_halted) throw std::logic_error("write() cannot send");
  const auto [draft, is_new] = drafts_.try_emplace(partition);
  if (is_new) shared_.site_.letter_to(partition);  // Which refuses one that does not exist.
  return draft->second;
}

bool SharedSite::Turn::end() {
  std::erase_if(drafts_, [](const auto& draft) { return draft.second.empty(); });
  for (const auto& [to, bytes] : drafts_) {
    const SectionHead head{task_.ticket, bytes.size()};
    shared_.site_.letter_to(to)
        .append(reinterpret_cast<const char*>(head.data()), sizeof head)
        .append(bytes)
        .append(padding_after(bytes.size()), '\0');
  }
  return !has_voted_ || !drafts_.empty();
}

}  // namespace bsp::runtime::sweep
