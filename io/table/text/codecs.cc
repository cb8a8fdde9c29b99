#include "io/table/text/codecs.h"

#include <bzlib.h>
#include <iconv.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>

#include "io/table/columns/messages.h"

namespace bsp::io {
namespace {

class Gzip final : public Codec {
 public:
  Gzip() { start_member(); }

  Step step(std::span<char>& from, std::span<char>& into) override {
    stream_.next_in = reinterpret_cast<uint8_t*>(from.data());
    stream_.avail_in = from.size();
    stream_.next_out = reinterpret_cast<uint8_t*>(into.data());
    stream_.avail_out = into.size();
    // Left to isal_inflate(), a header would have to lie within one call's input.
    int result = has_header_ ? ISAL_DECOMP_OK : isal_read_gzip_header(&stream_, &header_);
    has_header_ = result == ISAL_DECOMP_OK;
    if (has_header_) result = isal_inflate(&stream_);
    from = from.last(stream_.avail_in);
    into = into.last(stream_.avail_out);
    if (result == ISAL_END_INPUT) return Step::kNeedsMore;
    if (result != ISAL_DECOMP_OK) return Step::kInvalid;
    if (stream_.block_state != ISAL_BLOCK_FINISH) return Step::kNeedsMore;
    start_member();
    return Step::kMayEnd;
  }
  std::string complaint() const override { return "the gzip data is truncated or damaged"; }

 private:
  void start_member() {
    isal_inflate_init(&stream_);
    stream_.crc_flag = ISAL_GZIP_NO_HDR_VER;
    header_ = {};
    isal_gzip_header_init(&header_);
    has_header_ = false;
  }

  inflate_state stream_;
  isal_gzip_header header_;
  bool has_header_ = false;
};

class Zstd final : public Codec {
 public:
  Zstd() { BSP_CHECK(stream_ != nullptr); }
  ~Zstd() override { ZSTD_freeDStream(stream_); }

  Step step(std::span<char>& from, std::span<char>& into) override {
    ZSTD_inBuffer in{from.data(), from.size(), 0};
    ZSTD_outBuffer out{into.data(), into.size(), 0};
    const size_t result = ZSTD_decompressStream(stream_, &out, &in);
    from = from.subspan(in.pos);
    into = into.subspan(out.pos);
    if (ZSTD_isError(result)) return Step::kInvalid;
    return result == 0 ? Step::kMayEnd : Step::kNeedsMore;
  }
  std::string complaint() const override { return "the zstd data is truncated or damaged"; }

 private:
  ZSTD_DStream* stream_ = ZSTD_createDStream();
};

class Bzip2 final : public Codec {
 public:
  Bzip2() { start_member(); }
  ~Bzip2() override { BZ2_bzDecompressEnd(&stream_); }

  Step step(std::span<char>& from, std::span<char>& into) override {
    stream_.next_in = from.data();
    stream_.avail_in = from.size();
    stream_.next_out = into.data();
    stream_.avail_out = into.size();
    const int result = BZ2_bzDecompress(&stream_);
    from = from.last(stream_.avail_in);
    into = into.last(stream_.avail_out);
    if (result != BZ_STREAM_END) return result == BZ_OK ? Step::kNeedsMore : Step::kInvalid;
    BZ2_bzDecompressEnd(&stream_);
    start_member();
    return Step::kMayEnd;
  }
  std::string complaint() const override { return "the bzip2 data is truncated or damaged"; }

 private:
  void start_member() { BSP_CHECK(BZ2_bzDecompressInit(&stream_, 0, 0) == BZ_OK); }

  bz_stream stream_{};
};

// Tapes and block devices fill a file up with zeros after its last member.
template <typename Members>
class Padded final : public Codec {
 public:
  Step step(std::span<char>& from, std::span<char>& into) override {
    is_in_padding_ |= follows_member_ && !from.empty() && from[0] == 0;
    if (is_in_padding_) {
      if (std::ranges::any_of(from, [](char byte) { return byte != 0; })) return Step::kInvalid;
      from = from.last(0);
      return Step::kMayEnd;
    }
    const size_t left = from.size() + into.size();
    const Step result = members_.step(from, into);
    if (from.size() + into.size() < left) follows_member_ = result == Step::kMayEnd;
    return result;
  }
  std::string complaint() const override { return members_.complaint(); }

 private:
  Members members_;
  bool follows_member_ = false;
  bool is_in_padding_ = false;
};

class Transcoder final : public Codec {
 public:
  explicit Transcoder(const std::string& encoding)
      : encoding_(encoding), handle_(iconv_open("UTF-8", encoding.c_str())) {
    if (reinterpret_cast<intptr_t>(handle_) == -1) {
      refuse("--encoding {} is unknown; `iconv -l` lists the names", encoding);
    }
  }
  ~Transcoder() override { iconv_close(handle_); }

  Step step(std::span<char>& from, std::span<char>& into) override {
    char* in = from.empty() ? nullptr : from.data();  // Null flushes a character held back.
    char* out = into.data();
    size_t in_left = from.size();
    size_t out_left = into.size();
    const bool failed = iconv(handle_, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1);
    from = from.last(in_left);
    into = into.last(out_left);
    if (!failed) return Step::kMayEnd;
    return errno == EILSEQ ? Step::kInvalid : Step::kNeedsMore;
  }
  std::string complaint() const override {
    return fmt::format("the text is not {}; check --encoding", encoding_);
  }

 private:
  std::string encoding_;
  iconv_t handle_;
};

}  // namespace

std::unique_ptr<Codec> make_decompressor(proto::InputFile::Compression compression) {
  if (compression == proto::InputFile::GZIP) return std::make_unique<Padded<Gzip>>();
  if (compression == proto::InputFile::ZSTD) return std::make_unique<Padded<Zstd>>();
  BSP_CHECK(compression == proto::InputFile::BZIP2);
  return std::make_unique<Padded<Bzip2>>();
}

std::unique_ptr<Codec> make_transcoder(const std::string& encoding) {
  return std::make_unique<Transcoder>(encoding);
}

}  // namespace bsp::io
