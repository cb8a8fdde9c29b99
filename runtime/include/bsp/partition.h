// Partitions that keep state and send each other messages. An app has them if it has a Shard:
//
//   Shard    What one partition keeps from step to step. Every checkpoint holds it.
//   Base     Optional: what it builds once and then only reads. It is saved only after a change.
//   Message  Optional: what send() takes.
//
//   Partial compute(bsp::Partition<App>& here, const Broadcast&, Context&)
//       Or with `Partial& out`.
//   void write(bsp::Partition<App>& here, const Broadcast&, PartFile&, Context&)
//       Optional. It gets what the last step has sent, and cannot send.
//   void combine_messages(Message& into, const Message& next)
//       Optional.
//
// The rest is as in bsp.h, without Cache. What is sent in one step arrives in the next, in the
// order of the sending partitions, and is gone after it.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "bsp/bsp.h"
#include "bsp/detail/shard_access.h"
#include "bsp/detail/table_uses.h"
#include "bsp/key_index.h"

namespace bsp {

template <class App>
class Partition {
 public:
  Partition(const App& app, detail::ShardAccess& shard_access, const Context& context)
      : app_(app), shard_access_(shard_access), partitions_(context.partitions) {}
  Partition(const Partition&) = delete;  // Take a bsp::Partition<App>&: a copy would lose messages.

  // What load() has made of this partition's share of the input. It is parsed only if asked for.
  const auto& input() { return unbox<detail::DataOf<App>>(shard_access_.input()); }
  // Frees it, once its rows have been sent on or put into the Base.
  void drop_input() { shard_access_.drop_input(); }

  auto& shard() { return unbox<typename App::Shard>(shard_access_.shard()); }
  const auto& base() { return unbox<typename App::Base>(shard_access_.base()); }
  auto& edit_base() { return unbox<typename App::Base>(shard_access_.edit_base()); }

  // The job ends after a step in which every partition has voted and none has sent anything,
  // unless update() returns Next::kSetUp.
  void vote_to_halt() { shard_access_.vote_to_halt(); }
  uint32_t owner_of(uint64_t key) const { return partition_of(key, partitions_); }

  // To the partition that owns the key.
  template <class A = App>
  void send(uint64_t key, const typename A::Message& message) {
    note<Call::kSend>();
    if constexpr (kCombines) {
      if (const uint32_t number = sent_.index.add(key); number < sent_.messages.size())
        return combine(sent_.messages[number], message);
    } else {
      sent_.keys.push_back(key);
    }
    sent_.messages.push_back(message);
  }

  // Calls take(key, message) for each; with combine_messages(), once for each key.
  template <class Take>
  void receive(Take take) {
    note<Call::kReceive>();
    Batch all;
    for (size_t index = 0; index < shard_access_.letters(); ++index) {
      const std::string_view bytes = split(shard_access_.letter(index).bytes).second;
      for (detail::Reader in(bytes); !in.is_done();) {
        const auto key = detail::load_new<uint64_t>(in);
        auto message = detail::load_new<typename App::Message>(in);
        if constexpr (!kCombines) {
          take(key, message);
        } else if (const uint32_t number = all.index.add(key); number < all.messages.size()) {
          combine(all.messages[number], message);
        } else {
          all.messages.push_back(std::move(message));
        }
      }
    }
    for (size_t i = 0; i < all.messages.size(); ++i) take(all.index.keys()[i], all.messages[i]);
  }

  // Any stored value, to a partition by its number.
  template <class T>
  void post(uint32_t to, const T& value) {
    note<Call::kPost, T>();
    Appender out(draft_to(to));
    detail::save(out, value);
  }

  // Calls take(from, value) for each value posted, all of which must be of type T.
  template <class T, class Take>
  void collect(Take take) {
    note<Call::kCollect, T>();
    T value{};
    read_letters([&](const Letter& letter) {
      for (detail::Reader in(letter.bytes); !in.is_done();) {
        detail::load(in, value);
        take(letter.from, value);
      }
    });
  }

  // The same without a copy: bytes to append to, and those that each sender has appended. A letter
  // may be on disk, so its bytes last only until take() returns.
  std::string& letter_to(uint32_t to) {
    note<Call::kLetterTo>();
    return draft_to(to);
  }
  template <class Take>
  void for_each_letter(Take take) {
    note<Call::kForEachLetter>();
    read_letters(std::move(take));
  }

  // For bsp::SparseTable.
  detail::TableUses& table_uses() { return table_uses_; }

 private:
  friend class detail::Adapter<App>;
  using Call = detail::MailCall;

  void combine(auto& into, auto& next) const {
    detail::change(into, [&]() -> decltype(auto) { return app_.combine_messages(into, next); });
  }

  static constexpr bool kHasMessages = requires { typename App::Message; };

  static constexpr bool kCombines = detail::CombinesMessages<App>;

  struct Batch {
    KeyIndex index;  // With a combiner, this has the keys.
    std::vector<uint64_t> keys;
    std::vector<typename detail::MessageOf<App>::type> messages;
  };

  struct Appender final : detail::Writer {
    explicit Appender(std::string& to) : bytes(to) {}
    void write(const void* more, size_t size) override {
      bytes.append(static_cast<const char*>(more), size);
    }
    std::string& bytes;
  };

  template <class T, class Boxed>
  static auto& unbox(Boxed& boxed) {
    using Box = std::conditional_t<std::is_const_v<Boxed>, const detail::Box<T>, detail::Box<T>>;
    return static_cast<Box&>(boxed).value;
  }

  template <Call kCall, class T = char>
  static void note() {
    detail::MailUses::note<App, kCall, T>();
  }

  std::string& draft_to(uint32_t to) {
    if constexpr (kHasMessages) written_to_.try_emplace(to);
    return shard_access_.letter_to(to);
  }

  template <class Take>
  void read_letters(Take take) {
    has_read_letters_ = true;
    for (size_t index = 0; index < shard_access_.letters(); ++index) {
      Letter letter = shard_access_.letter(index);
      letter.bytes = split(letter.bytes).first;
      if (!letter.bytes.empty()) take(std::as_const(letter));
    }
  }

  // With a Message type, a letter is what was posted, what was sent, and the size of the former.
  static std::pair<std::string_view, std::string_view> split(std::string_view letter) {
    if constexpr (!kHasMessages) return {letter, {}};
    uint64_t posted = 0;
    letter.remove_suffix(sizeof posted);
    std::memcpy(&posted, letter.data() + letter.size(), sizeof posted);
    return {letter.substr(0, posted), letter.substr(posted)};
  }

  void check_tables() {
    if constexpr (detail::holds_table<typename App::Shard>()) {
      bool has_unread = false;
      if (!has_read_letters_) read_letters([&](const Letter&) { has_unread = true; });
      table_uses_.check(has_unread);
    }
  }

  void seal_letters() {
    check_tables();
    if constexpr (kHasMessages) {
      for (auto& [to, posted] : written_to_) posted = shard_access_.letter_to(to).size();
      const std::vector<uint64_t>& keys = kCombines ? sent_.index.keys() : sent_.keys;
      std::vector<std::string*> letters(keys.empty() ? 0 : partitions_);
      for (size_t i = 0; i < keys.size(); ++i) {
        const uint32_t to = owner_of(keys[i]);
        if (letters[to] == nullptr) letters[to] = &draft_to(to);
        Appender out(*letters[to]);
        detail::save(out, keys[i]);
        detail::save<typename App::Message>(out, sent_.messages[i]);
      }
      for (const auto& [to, posted] : written_to_) {
        Appender out(shard_access_.letter_to(to));
        if (!out.bytes.empty()) detail::save(out, posted);
      }
    }
  }

  const App& app_;
  detail::ShardAccess& shard_access_;
  uint32_t partitions_;
  Batch sent_;
  bool has_read_letters_ = false;
  detail::TableUses table_uses_;
  std::map<uint32_t, uint64_t> written_to_;  // With the bytes that were posted there.
};

// Regroups a table by key, in two steps. In the first, each partition sends its rows off.
template <class App, class KeyOfRow>
void scatter_rows(Partition<App>& here, const Table& table, KeyOfRow key_of_row) {
  std::map<uint32_t, std::vector<uint32_t>> rows_for;
  for (uint32_t row = 0; row < table.rows; ++row)
    rows_for[here.owner_of(key_of_row(row))].push_back(row);
  for (const auto& [to, rows] : rows_for) here.post(to, select_rows(table, rows));
}

// In the second, it has all the rows of its keys, in the order of the input.
template <class App>
Table gather_rows(Partition<App>& here, const Context& context) {
  Table all = empty_table(context.schema);
  here.template collect<Table>([&](uint32_t, const Table& rows) { append_rows(all, rows); });
  return all;
}

}  // namespace bsp
