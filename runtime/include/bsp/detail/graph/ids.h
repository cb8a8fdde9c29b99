// Lists of vertex ids, and how ids are shared out among partitions.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <vector>

namespace bsp::detail::graph {

static_assert(std::endian::native == std::endian::little);

// Each takes as many bytes as the greatest needs. It can be stored.
class PackedIds {
 public:
  // id_at(0), id_at(1) and so on, of which none is above `bound`.
  template <class IdAt>
  static PackedIds of(size_t size, uint64_t bound, IdAt id_at) {
    PackedIds ids;
    if (size > 0) ids.make_room(bound, size);
    ids.size_ = size;
    char* const bytes = ids.bytes_.data();
    for (size_t i = 0, width = ids.width_; i < size; ++i) {
      const uint64_t id = id_at(i);
      std::memcpy(bytes + i * width, &id, sizeof id);
    }
    return ids;
  }

  uint64_t bound() const { return mask_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  size_t bytes_held() const { return bytes_.size(); }
  uint64_t operator[](size_t index) const {
    uint64_t id = 0;
    std::memcpy(&id, bytes_.data() + index * width_, sizeof id);
    return id & mask_;
  }

  void push_back(uint64_t id) {
    if (id > mask_ || size_ == room_) [[unlikely]]
      make_room(id, size_ + 1);
    std::memcpy(bytes_.data() + size_++ * width_, &id, sizeof id);
  }
  void append(const PackedIds& more) {
    if (more.size_ == 0) return;
    make_room(more.mask_, size_ + more.size_);
    if (more.width_ == width_) {
      std::memcpy(bytes_.data() + size_ * width_, more.bytes_.data(), more.size_ * width_);
      size_ += more.size_;
    } else {
      for (size_t i = 0; i < more.size_; ++i) push_back(more[i]);
    }
  }
  // Gives up the room for more, which would be stored too.
  void trim() {
    room_ = size_;
    bytes_.resize(size_ == 0 ? 0 : size_ * width_ + sizeof(uint64_t));
    bytes_.shrink_to_fit();
  }

  auto fields() { return std::tie(bytes_, size_, room_, width_, mask_); }

 private:
  [[gnu::noinline]] void make_room(uint64_t id, size_t size) {
    if (size > room_) room_ = std::max({size, 2 * room_, size_t{16}});
    if (id <= mask_) return bytes_.resize(room_ * width_ + sizeof(uint64_t));
    PackedIds wider;
    wider.width_ = (std::bit_width(id) + 7) / 8;
    wider.mask_ = UINT64_MAX >> (64 - 8 * wider.width_);
    wider.make_room(0, room_);
    for (size_t i = 0; i < size_; ++i) wider.push_back((*this)[i]);
    *this = std::move(wider);
  }

  std::vector<char> bytes_;  // A whole word can be read or written at each of `room_` places.
  uint64_t size_ = 0;
  uint64_t room_ = 0;
  uint64_t width_ = 1;
  uint64_t mask_ = 0xff;
};

struct Numbering {
  std::vector<uint64_t> distinct;  // Rising.
  std::vector<uint32_t> numbers;   // For each id of the list, its place in `distinct`.
};
Numbering number_ids(const PackedIds& ids);

// Each partition owns a range of ids, as vertices with near ids are often neighbours.
struct Ranges {
  std::vector<uint64_t> cuts;  // The first id of each partition but the first.

  // For a run of ids from 0, of which each partition has so many.
  static Ranges of_sizes(const std::vector<uint64_t>& sizes);
  // With about as many of the samples in each.
  static Ranges between(std::vector<uint64_t> samples, uint32_t partitions);

  // Those that own a range. Any further ones only read their share of the input.
  uint32_t partitions() const { return cuts.size() + 1; }
  uint64_t first_of(uint32_t owner) const { return owner == 0 ? 0 : cuts[owner - 1]; }
  uint32_t owner_of(uint64_t id) const { return std::ranges::upper_bound(cuts, id) - cuts.begin(); }
};

}  // namespace bsp::detail::graph
