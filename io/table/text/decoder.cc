#include "io/table/text/decoder.h"

#include <bzlib.h>
#include <iconv.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "io/table/columns/cells.h"
#include "io/table/columns/messages.h"

namespace bsp::io {
namespace {

class Codec {
 public:
  enum class Step { kMayEnd, kNeedsMore, kInvalid };

  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  // Shortens both by what it read and wrote.
  virtual Step step(std::span<char>& from, std::span<char>& into) = 0;
};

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

 private:
  Members members_;
  bool follows_member_ = false;
  bool is_in_padding_ = false;
};

class Transcoder final : public Codec {
 public:
  explicit Transcoder(const std::string& encoding)
      : handle_(iconv_open("UTF-8", encoding.c_str())) {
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

 private:
  iconv_t handle_;
};

using namespace std::string_view_literals;

constexpr size_t kInputBytes = 64 << 10;
constexpr size_t kLongestCharacter = 16;

struct ForeignFormat {
  std::string_view magic;
  std::string_view name;
  std::string_view remedy;
};

constexpr ForeignFormat kForeignFormats[] = {
    {"PAR1\x15", "Parquet", "convert it: duckdb -c \"COPY (FROM 'in.parquet') TO 'out.csv'\""},
    {"ORC\x00"sv, "ORC", "convert it with pandas.read_orc(...).to_csv(...)"},
    {"ORC\x0a\x06", "ORC", "convert it with pandas.read_orc(...).to_csv(...)"},
    {"ARROW1\x00"sv, "Arrow", "convert it with pandas.read_feather(...).to_csv(...)"},
    {"Obj\x01", "Avro", "convert it with polars.read_avro(...).write_csv(...)"},
    {"SEQ\x06", "Hadoop SequenceFile", "convert it with `hadoop fs -text`"},
    {"\x93NUMPY", "NumPy", "convert it with numpy.savetxt"},
    {"\x89HDF", "HDF5", "convert it with pandas.read_hdf(...).to_csv(...)"},
    {"SQLite format 3", "SQLite", "export a table with `sqlite3 -csv -header`"},
    {"PK\x03\x04", "zip or Excel", "unpack it, or save the sheet as CSV"},
    {"\xd0\xcf\x11\xe0", "Excel", "save the sheet as CSV"},
    {"%%MatrixMarket", "Matrix Market",
     "convert it with scipy.io.mmread and sklearn's dump_svmlight_file"},
    {"<?xml ", "XML", "convert it with pandas.read_xml(...).to_csv(...)"},
    {"<!DOCTYPE ", "HTML", "if a download gave this, fetch the raw file"},
    {"version https://git-lfs", "Git LFS pointer", "fetch the file with `git lfs pull`"},
    {"\xfd\x37zXZ", "xz", "unpack it with `xz -d`"},
    {"\x04\x22\x4d\x18", "LZ4", "unpack it with `lz4 -d`"},
};

// Hadoop's codecs mostly write no mark of their own.
constexpr std::string_view kHadoopExtensions[] = {".deflate", ".snappy", ".lzo", ".lzo_deflate",
                                                  ".lz4"};

bool is_tar(std::string_view first_bytes) {
  constexpr size_t kMagicOffset = 257;
  const std::string_view magic = first_bytes.substr(std::min(kMagicOffset, first_bytes.size()));
  return magic.starts_with("ustar\0"sv) || magic.starts_with("ustar  \0"sv);
}

}  // namespace

proto::InputFile::Compression identify_file(std::string_view first_bytes, const std::string& path) {
  for (const ForeignFormat& format : kForeignFormats) {
    if (first_bytes.starts_with(format.magic)) {
      refuse("{} is in {} format, not a table of text; {}", path, format.name, format.remedy);
    }
  }
  if (first_bytes.starts_with("\x1f\x8b")) return proto::InputFile::GZIP;
  if (first_bytes.starts_with("\x28\xb5\x2f\xfd") || first_bytes.starts_with("\x50\x2a\x4d\x18")) {
    return proto::InputFile::ZSTD;
  }
  // "BZh" alone could start a text; a block or the end mark follows the level.
  if (first_bytes.starts_with("BZh") && first_bytes.size() > 4) {
    const std::string_view block = first_bytes.substr(4);
    if (block.starts_with("1AY&SY") || block.starts_with("\x17rE8")) return proto::InputFile::BZIP2;
  }
  if (is_tar(first_bytes)) refuse("{} is a tar archive; unpack it with `tar -xf`", path);
  for (const std::string_view extension : kHadoopExtensions) {
    if (path.ends_with(extension) && find_non_text(first_bytes) != std::string_view::npos) {
      refuse("{} is compressed with Hadoop's {} codec; unpack it with `hadoop fs -text`", path,
             extension.substr(1));
    }
  }
  return proto::InputFile::NONE;
}

struct Decoder::Stage {
  std::unique_ptr<Codec> codec;
  std::string error;  // For a file that is invalid or ends too soon.
  std::vector<char> buffer = std::vector<char>(kInputBytes);
  std::span<char> input;  // The part of the buffer that the codec has yet to read.
  bool input_ended = false;
  bool may_end = true;
};

Decoder::Decoder(std::string path, proto::InputFile::Compression compression,
                 const std::string& encoding)
    : path_(std::move(path)) {
  const auto decompress = [this](std::unique_ptr<Codec> codec, std::string_view name) {
    stages_.push_back({std::move(codec), fmt::format("the {} data is truncated or damaged", name)});
  };
  if (compression == proto::InputFile::GZIP) decompress(std::make_unique<Padded<Gzip>>(), "gzip");
  if (compression == proto::InputFile::ZSTD) decompress(std::make_unique<Padded<Zstd>>(), "zstd");
  if (compression == proto::InputFile::BZIP2)
    decompress(std::make_unique<Padded<Bzip2>>(), "bzip2");
  if (encoding.empty()) return;
  stages_.push_back({std::make_unique<Transcoder>(encoding),
                     fmt::format("the text is not {}; check --encoding", encoding)});
}

Decoder::~Decoder() = default;

// Some output of the first `depth` stages; none only at the end.
size_t Decoder::pull(FileReader& file, size_t depth, std::span<char> into) {
  if (depth == 0) {
    const size_t count = file.read(file_offset_, into);
    file_offset_ += count;
    return count;
  }
  Stage& stage = stages_[depth - 1];
  std::span<char> room = into;
  while (room.size() == into.size()) {
    if (stage.input.size() < kLongestCharacter && !stage.input_ended) {
      const size_t kept = stage.input.size();
      if (kept > 0) std::memmove(stage.buffer.data(), stage.input.data(), kept);
      const size_t added = pull(file, depth - 1, std::span(stage.buffer).subspan(kept));
      stage.input = std::span(stage.buffer).first(kept + added);
      stage.input_ended = added == 0;
    }
    const size_t offered = stage.input.size();
    const Codec::Step step = stage.codec->step(stage.input, room);
    const bool stalled = stage.input.size() == offered && room.size() == into.size();
    if (!stalled) stage.may_end = step == Codec::Step::kMayEnd;
    const bool over = stalled && (stage.input_ended || offered >= kLongestCharacter);
    if (step == Codec::Step::kInvalid || (over && (offered > 0 || !stage.may_end))) {
      refuse("{}: {}", path_, stage.error);
    }
    if (over) break;
  }
  return into.size() - room.size();
}

size_t Decoder::read(FileReader& file, std::span<char> into) {
  size_t done = 0;
  while (done < into.size()) {
    if (held_.empty() && into.size() - done < kLongestCharacter) {
      // A transcoder writes no part of a character.
      held_.resize(kLongestCharacter);
      held_.resize(pull(file, stages_.size(), held_));
    }
    const size_t added = held_.empty() ? pull(file, stages_.size(), into.subspan(done))
                                       : held_.copy(into.data() + done, into.size() - done);
    if (added == 0) break;
    held_.erase(0, added);
    done += added;
  }
  return done;
}

uint64_t Decoder::file_bytes_used() const { return file_offset_ - stages_.front().input.size(); }

}  // namespace bsp::io
