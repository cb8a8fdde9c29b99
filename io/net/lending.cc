#include "io/net/lending.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace bsp::io {
namespace {

constexpr size_t kMappingsKept = 3;

}  // namespace

struct Lending::Reference {
  int32_t pid = 0;
  int32_t fd = 0;
  uint64_t size = 0;
  std::array<char, 32> name{};

  static Reference to(const Buffer& buffer) {
    static const pid_t self = getpid();
    Reference reference{self, buffer.file().fd(), buffer.size()};
    buffer.file().path().copy(reference.name.data(), reference.name.size() - 1);
    return reference;
  }

  static Reference take_from(std::string_view& header) {
    Reference reference;
    if (header.size() < sizeof reference) throw ProtocolError("a reference is cut short");
    std::memcpy(&reference, header.data() + header.size() - sizeof reference, sizeof reference);
    header.remove_suffix(sizeof reference);
    reference.name.back() = '\0';
    return reference;
  }

  // On another machine, that process and descriptor are anything at all, so the name is checked
  // before opening. It is checked again afterwards, since the descriptor may have been reused.
  Descriptor open() const {
    const auto leads_there = [this](const std::string& link) {
      std::array<char, 64> target{};
      return readlink(link.c_str(), target.data(), target.size() - 1) > 0 &&
             target.data() == fmt::format("/memfd:{} (deleted)", name.data());
    };
    const std::string link = fmt::format("/proc/{}/fd/{}", pid, fd);
    if (!leads_there(link)) return {};
    Descriptor file(::open(link.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), link);
    return file && leads_there(fmt::format("/proc/self/fd/{}", file.fd())) ? std::move(file)
                                                                           : Descriptor();
  }
};

class Lending::Mapping {
 public:
  Mapping(Intake& intake, const Reference& reference) : intake_(intake), reference_(reference) {
    const Descriptor file = reference.open();
    if (!file || static_cast<uint64_t>(lseek(file.fd(), 0, SEEK_END)) < reference.size) {
      throw ProtocolError("a lent buffer is gone");
    }
    data_ = mmap(nullptr, reference.size, PROT_READ, MAP_SHARED | MAP_POPULATE, file.fd(), 0);
    if (data_ == MAP_FAILED) throw ProtocolError("a lent buffer cannot be mapped");
    may_stay_ = intake.keep_mapped(reference.size);
  }
  Mapping(const Mapping&) = delete;
  ~Mapping() {
    munmap(data_, reference_.size);
    if (may_stay_) intake_.unmapped(reference_.size);
  }

  bool is_of(const Reference& other) const { return other.name == reference_.name; }
  bool covers(const Reference& other) const {
    return is_of(other) && other.size <= reference_.size;
  }
  bool may_stay() const { return may_stay_; }
  const char* data() const { return static_cast<const char*>(data_); }

 private:
  Intake& intake_;
  Reference reference_;
  void* data_;
  bool may_stay_;
};

Lending::~Lending() { write_off(); }

void Lending::write_off() {
  for (const Payload& loan : loans_) loan.buffer()->retire();
  loans_.clear();
}

void Lending::write(std::string_view header, const Payload& payload) {
  if (payload.buffer() == nullptr || !payload.buffer()->file() || payload.size() < kSmallestLent) {
    return send(Tag::kInline, header, payload);
  }
  const Reference reference = Reference::to(*payload.buffer());
  if (!accepted_) return send(Tag::kOffer, header, payload, &reference);
  loans_.push_back(payload);
  send(Tag::kLoan, header, nullptr, &reference);
}

void Lending::send(Tag tag, std::string_view header, const Payload& payload,
                   const Reference* reference) {
  header_ = header;
  if (reference != nullptr)
    header_.append(reinterpret_cast<const char*>(reference), sizeof *reference);
  header_ += static_cast<char>(tag);
  Stage::write(header_, payload);
}

void Lending::read(std::string_view header, std::string_view payload) {
  if (header.empty()) throw ProtocolError("a header has no tag");
  const auto tag = static_cast<Tag>(header.back());
  header.remove_suffix(1);
  switch (tag) {
    case Tag::kOffer:
      if (Reference::take_from(header).open()) send(Tag::kAccepted, {}, nullptr);
      [[fallthrough]];
    case Tag::kInline:
      return Stage::read(header, payload);
    case Tag::kAccepted:
      accepted_ = true;
      return;
    case Tag::kLoan: {
      const Reference reference = Reference::take_from(header);
      return borrow(header, reference);
    }
    case Tag::kReturned:
      if (loans_.empty()) throw ProtocolError("nothing is on loan");
      loans_.pop_front();
      if (loans_.empty()) all_returned_();
      return;
  }
  throw ProtocolError("a header has an unknown tag");
}

void Lending::borrow(std::string_view header, const Reference& reference) {
  const auto kept =
      std::ranges::find_if(mappings_, [&](const auto& each) { return each->covers(reference); });
  std::shared_ptr<Mapping> mapping = kept != mappings_.end() ? *kept : nullptr;
  if (!mapping) {
    std::erase_if(mappings_, [&](const auto& each) { return each->is_of(reference); });
    if (mappings_.size() == kMappingsKept) mappings_.erase(mappings_.begin());
    mapping = std::make_shared<Mapping>(intake_, reference);
    if (mapping->may_stay()) mappings_.push_back(mapping);
  }
  Stage::read(header, {mapping->data(), reference.size});
  send(Tag::kReturned, {}, nullptr);
}

}  // namespace bsp::io
