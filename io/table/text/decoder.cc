#include "io/table/text/decoder.h"

#include <algorithm>
#include <cstring>

#include "io/table/columns/cells.h"
#include "io/table/columns/messages.h"
#include "io/table/text/codecs.h"

namespace bsp::io {
namespace {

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
  std::vector<char> buffer = std::vector<char>(kInputBytes);
  std::span<char> input;  // The part of the buffer that the codec has yet to read.
  bool input_ended = false;
  bool may_end = true;
};

Decoder::Decoder(std::string path, proto::InputFile::Compression compression,
                 const std::string& encoding)
    : path_(std::move(path)) {
  if (compression != proto::InputFile::NONE) stages_.push_back({make_decompressor(compression)});
  if (!encoding.empty()) stages_.push_back({make_transcoder(encoding)});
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
      refuse("{}: {}", path_, stage.codec->complaint());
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
