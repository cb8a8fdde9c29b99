#include "bsp/sparse_table.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "bsp/archive.h"

namespace bsp {

enum class SparseTable::Kind : uint8_t { kPull, kPeek, kPush, kAdd, kSet, kAnswer };

// A letter is a run of these: the head, the keys, the floats, and zeros up to a multiple of 8
// bytes. An answer has no keys, as its rows are in the order of the request.
struct SparseTable::Section {
  struct Head {
    uint64_t table;
    uint32_t count;
    uint32_t width : 24;  // 0 in a request.
    Kind kind : 8;

    size_t keys() const { return kind == Kind::kAnswer ? 0 : count; }
    size_t floats() const { return size_t{count} * width; }
    size_t padding() const { return floats() % 2 * sizeof(float); }
  };

  template <class T>
  static std::span<const T> view(detail::Reader& in, size_t count) {
    return {reinterpret_cast<const T*>(in.take(count, sizeof(T)).data()), count};
  }

  static Section read(detail::Reader& in) {
    const Head head = view<Head>(in, 1)[0];
    const Section section{head, view<uint64_t>(in, head.keys()), view<float>(in, head.floats())};
    in.take(head.padding());
    return section;
  }

  // Without `rows`, it leaves zeros in their place and says where.
  static float* write(std::string& letter, Head head, const uint64_t* keys, const float* rows) {
    const size_t bytes = head.floats() * sizeof(float);
    letter.append(reinterpret_cast<const char*>(&head), sizeof head);
    if (keys != nullptr) letter.append(reinterpret_cast<const char*>(keys), 8 * head.keys());
    const size_t start = letter.size();
    if (rows != nullptr) letter.append(reinterpret_cast<const char*>(rows), bytes);
    letter.resize(start + bytes + head.padding());
    return reinterpret_cast<float*>(letter.data() + start);
  }

  Head head;
  std::span<const uint64_t> keys;
  std::span<const float> rows;
};

// What the letters of one step hold for a shard. A thread keeps the memory from step to step.
struct SparseTable::Incoming {
  struct Requests {
    std::vector<uint64_t> keys;
    std::vector<std::pair<uint32_t, uint32_t>> senders;  // With the number of their keys.
  };

  void clear() {
    pushed.clear(pushed.size());
    sums.clear();
    for (Requests* requests : {&pulls, &peeks}) {
      requests->keys.clear();
      requests->senders.clear();
    }
  }

  KeyIndex pushed;
  std::vector<float> sums;
  Requests pulls;
  Requests peeks;
  std::vector<uint32_t> numbers;
};

namespace {

uint64_t id_of(std::string_view name) {
  uint64_t id = name.size();
  for (const unsigned char c : name) id = scramble(id + c + 1);
  return id;
}

void add_to(float* __restrict sum, const float* __restrict row, size_t width) {
  for (size_t i = 0; i < width; ++i) sum[i] += row[i];
}

detail::Route route_of(std::span<const uint64_t> keys, uint32_t partitions, uint64_t step) {
  thread_local KeyIndex per_thread;
  KeyIndex& distinct = per_thread;
  distinct.clear(std::min(keys.size(), distinct.size()));
  detail::Route route{.step = step, .starts = std::vector<uint32_t>(partitions + 1)};
  route.places.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) route.places[i] = distinct.add(keys[i]);

  std::vector<uint32_t> moved(distinct.size());  // First the owner of each, then its new place.
  for (size_t i = 0; i < moved.size(); ++i) {
    moved[i] = partition_of(distinct.keys()[i], partitions);
    ++route.starts[moved[i] + 1];
  }
  std::partial_sum(route.starts.begin(), route.starts.end(), route.starts.begin());
  std::vector<uint32_t> next = route.starts;
  route.keys.resize(moved.size());
  for (size_t i = 0; i < moved.size(); ++i) {
    moved[i] = next[moved[i]]++;
    route.keys[moved[i]] = distinct.keys()[i];
  }
  for (uint32_t& place : route.places) place = moved[place];
  return route;
}

TableSpec in_pieces(TableSpec spec) {
  constexpr uint32_t kPiece = 1024;
  spec.width = std::min(spec.width, kPiece);
  return spec;
}

}  // namespace

void detail::TableUses::check(bool has_unread_letters) const {
  const auto is_open = [&](uint64_t table) { return std::ranges::count(opened, table) > 0; };
  if (has_unread_letters || !std::ranges::all_of(addressed, is_open)) {
    throw std::logic_error(
        "a table has mail but was not opened: every partition must open it once in every step, and "
        "in write()");
  }
  if (!unpushed.empty())
    throw std::logic_error("the gradients of '" + unpushed[0] + "' are lost without a push()");
}

SparseTable::SparseTable(TableShard& shard, TableSpec spec, const Context& context,
                         detail::Mail mail)
    : shard_(shard),
      spec_(std::move(spec)),
      mail_(std::move(mail)),
      id_(id_of(spec_.name)),
      seed_(context.seed),
      step_(context.step),
      partitions_(context.partitions),
      pulled_(std::exchange(shard.pulls_[step_ % 2], {})) {
  shard_.adopt(spec_);
  if (std::exchange(shard_.served_, step_) == step_ ||
      std::ranges::count(mail_.uses->opened, id_) > 0) {
    throw std::logic_error("'" + spec_.name + "' is opened twice in one step");
  }
  mail_.uses->opened.push_back(id_);
  rows_.reserve(pulled_.keys.size() * spec_.width);
  serve();
  if (rows_.size() != pulled_.keys.size() * spec_.width) {
    throw std::logic_error("a pull from '" + spec_.name +
                           "' has no answer: every partition must open it once in every step");
  }
}

void SparseTable::start_gradients() {
  gradients_.resize(rows_.size());
  mail_.uses->unpushed.push_back(spec_.name);
}

void SparseTable::serve() {
  std::vector<uint64_t>& addressed = mail_.uses->addressed;
  thread_local Incoming per_thread;
  Incoming& incoming = per_thread;
  incoming.clear();
  mail_.for_each_letter([&](uint32_t from, std::string_view bytes) {
    for (detail::Reader in(bytes); !in.is_done();) {
      const Section section = Section::read(in);
      if (section.head.table == id_) {
        take(from, section, incoming);
      } else if (std::ranges::count(addressed, section.head.table) == 0) {
        addressed.push_back(section.head.table);
      }
    }
  });

  const TableShard::Maker row_maker = maker();
  shard_.find(incoming.pushed.keys(), &row_maker, incoming.numbers);
  shard_.descend(incoming.numbers, incoming.sums.data(), spec_.optimizer);
  if (mail_.uses->is_last) return;

  for (const Incoming::Requests* requests : {&incoming.pulls, &incoming.peeks}) {
    shard_.find(requests->keys, requests == &incoming.pulls ? &row_maker : nullptr,
                incoming.numbers);
    std::span<const uint32_t> rest = incoming.numbers;
    for (const auto& [to, count] : requests->senders) {
      const Section::Head head{id_, count, spec_.width, Kind::kAnswer};
      shard_.gather(rest.first(count), Section::write(mail_.letter_to(to), head, nullptr, nullptr));
      rest = rest.subspan(count);
    }
  }
}

void SparseTable::take(uint32_t from, const Section& section, Incoming& incoming) {
  const size_t width = section.head.width;
  const Kind kind = section.head.kind;
  const float* row = section.rows.data();
  if (kind == Kind::kPull || kind == Kind::kPeek) {
    Incoming::Requests& requests = kind == Kind::kPull ? incoming.pulls : incoming.peeks;
    requests.keys.insert(requests.keys.end(), section.keys.begin(), section.keys.end());
    requests.senders.emplace_back(from, section.keys.size());
  } else if (kind == Kind::kAdd ? width > spec_.width : width != spec_.width) {
    throw std::logic_error("'" + spec_.name + "' names tables of different widths");
  } else if (kind == Kind::kAnswer) {
    // They come in the order of their owners, which is that of the route.
    rows_.insert(rows_.end(), section.rows.begin(), section.rows.end());
  } else if (kind == Kind::kPush) {
    for (const uint64_t key : section.keys) {
      if (const size_t at = incoming.pushed.add(key) * width; at < incoming.sums.size()) {
        add_to(&incoming.sums[at], row, width);
      } else {
        incoming.sums.insert(incoming.sums.end(), row, row + width);
      }
      row += width;
    }
  } else {
    const TableShard::Maker row_maker = maker();
    shard_.find(section.keys, &row_maker, incoming.numbers);
    for (const uint32_t number : incoming.numbers) {
      if (kind == Kind::kAdd) add_to(shard_.row(number).data(), row, width);
      if (kind == Kind::kSet) std::copy_n(row, width, shard_.row(number).data());
      row += width;
    }
  }
}

void SparseTable::pull(std::span<const uint64_t> keys) { ask(Kind::kPull, keys); }
void SparseTable::peek(std::span<const uint64_t> keys) { ask(Kind::kPeek, keys); }

void SparseTable::ask(Kind kind, std::span<const uint64_t> keys) {
  detail::Route& route = shard_.pulls_[step_ % 2];
  if (route.step == step_) {
    throw std::logic_error("'" + spec_.name + "' is pulled from twice in one step");
  }
  route = route_of(keys, partitions_, step_);
  send(kind, route, nullptr, 0);
}

void SparseTable::push() {
  if (!gradients_.empty()) send(Kind::kPush, pulled_, gradients_.data(), spec_.width);
  gradients_.clear();
  std::erase(mail_.uses->unpushed, spec_.name);
}

void SparseTable::push(std::span<const uint64_t> keys, std::span<const float> rows) {
  send_rows(Kind::kPush, keys, rows, spec_.width);
}
void SparseTable::add(std::span<const uint64_t> keys, std::span<const float> rows) {
  send_rows(Kind::kAdd, keys, rows, spec_.width);
}
void SparseTable::add(std::span<const uint64_t> keys, std::span<const float> rows, uint32_t width) {
  send_rows(Kind::kAdd, keys, rows, width);
}
void SparseTable::set(std::span<const uint64_t> keys, std::span<const float> rows) {
  send_rows(Kind::kSet, keys, rows, spec_.width);
}

void SparseTable::send_rows(Kind kind, std::span<const uint64_t> keys, std::span<const float> rows,
                            uint32_t width) {
  if (width == 0 || width > spec_.width || rows.size() != keys.size() * width) {
    throw std::invalid_argument("the rows for '" + spec_.name + "' do not have its width");
  }
  const detail::Route route = route_of(keys, partitions_, step_);
  std::vector<float> routed(route.keys.size() * width);
  for (size_t i = 0; i < keys.size(); ++i) {
    float* to = &routed[size_t{route.places[i]} * width];
    if (kind == Kind::kSet) std::copy_n(&rows[i * width], width, to);
    if (kind != Kind::kSet) add_to(to, &rows[i * width], width);
  }
  send(kind, route, routed.data(), width);
}

void SparseTable::send(Kind kind, const detail::Route& route, const float* rows, uint32_t width) {
  for (uint32_t to = 0; to < partitions_; ++to) {
    const size_t first = route.starts[to];
    const uint32_t count = route.starts[to + 1] - first;
    if (count == 0) continue;
    Section::write(mail_.letter_to(to), {id_, count, width, kind}, &route.keys[first],
                   rows != nullptr ? rows + first * width : nullptr);
  }
}

DenseVariable::DenseVariable(TableShard& shard, TableSpec spec, const Context& context,
                             detail::Mail mail)
    : size_(spec.width), table_(shard, in_pieces(std::move(spec)), context, std::move(mail)) {
  // From the name on, so that small variables do not all fall to one partition.
  keys_.resize((size_ - 1) / table_.spec_.width + 1);
  std::iota(keys_.begin(), keys_.end(), table_.id_);
  for (size_t piece = 0; piece < table_.pulled(); ++piece) {
    const std::span<const float> row = table_.row(piece);
    values_.insert(values_.end(), row.begin(), row.end());
  }
  values_.resize(std::min(values_.size(), size_));
}

std::vector<float> DenseVariable::padded(std::span<const float> values) const {
  if (values.size() != size_) {
    throw std::invalid_argument("the values for '" + table_.spec_.name + "' do not have its width");
  }
  std::vector<float> pieces(keys_.size() * table_.spec_.width);
  std::ranges::copy(values, pieces.begin());
  return pieces;
}

}  // namespace bsp
