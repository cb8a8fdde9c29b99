#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace bsp::detail::graph {

// Numbered places in which messages are combined. While few are used it lists them, so that a
// round costs in proportion to its messages and not to the graph. A thread reuses its buffers.
template <class Message>
class MessageBuffer {
 public:
  static bool is_none(const Message& message) { return message == Message{}; }

  // All places are then empty.
  void open(size_t size) {
    if (std::exchange(is_open_, true)) messages_.clear();  // An exception has left some behind.
    if (messages_.size() < size) messages_.resize(size);
    size_ = size;
    used_.clear();
    is_listing_ = true;
  }
  // Every message must have been taken.
  void close() { is_open_ = false; }

  // Name the places that you will reduce messages into.
  Message* use(std::span<const uint32_t> places) {
    if (is_listing_) {
      is_listing_ = used_.size() + places.size() <= size_ / kPlacesScannedForOneSorted;
      for (size_t i = 0; is_listing_ && i < places.size(); ++i) used_.push_back(places[i]);
    }
    return messages_.data();
  }

  Message& operator[](uint32_t place) { return messages_[place]; }
  Message take(uint32_t place) { return std::exchange(messages_[place], Message{}); }
  std::span<Message> range(uint32_t first, uint32_t end) {
    return {messages_.data() + first, messages_.data() + end};
  }

  bool is_listing() const { return is_listing_; }

  // The places that hold a message, rising. Valid until the next call.
  std::span<const uint32_t> filled() {
    if (!is_listing_) return filled_in(0, size_);
    // Two levels of bits sort them several times as fast as comparisons do.
    words_.resize(std::max(words_.size(), size_ / 64 + 1));
    used_words_.resize(size_ / 64 / 64 + 1);
    for (const uint32_t place : used_) {
      words_[place / 64] |= uint64_t{!is_none(messages_[place])} << place % 64;
      used_words_[place / 64 / 64] |= uint64_t{1} << place / 64 % 64;
    }
    used_.clear();
    for (size_t at = 0; at < used_words_.size(); ++at) {
      take_bits(used_words_, at, [this](size_t word) {
        take_bits(words_, word, [this](size_t place) { used_.push_back(place); });
      });
    }
    return used_;
  }
  std::span<const uint32_t> filled_in(uint32_t first, uint32_t end) {
    if (found_.size() < end - first) found_.resize(end - first);
    size_t count = 0;
    for (uint32_t place = first; place < end; ++place) {
      found_[count] = place;
      count += !is_none(messages_[place]);
    }
    return {found_.data(), count};
  }

 private:
  static constexpr size_t kPlacesScannedForOneSorted = 16;

  template <class Take>
  static void take_bits(std::vector<uint64_t>& words, size_t at, Take take) {
    for (uint64_t bits = std::exchange(words[at], 0); bits != 0; bits &= bits - 1)
      take(64 * at + std::countr_zero(bits));
  }

  std::vector<Message> messages_;
  std::vector<uint32_t> used_;
  std::vector<uint32_t> found_;
  std::vector<uint64_t> words_;  // These two are all zeros between calls.
  std::vector<uint64_t> used_words_;
  size_t size_ = 0;
  bool is_listing_ = true;
  bool is_open_ = false;
};

}  // namespace bsp::detail::graph
