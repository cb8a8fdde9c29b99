// The JSON form of events and of Failure, derived from their lists of fields.
#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "coordinator/events/event.h"

namespace bsp::coord {
namespace {

// Fields are written in their declared order. Named values, such as metrics, are read in order of
// name.
using Json = nlohmann::ordered_json;
using ParsedJson = nlohmann::json;
using namespace event;

constexpr std::array kErrorKinds{"other", "out_of_memory", "step_timeout", "all_trials_failed"};
// A stored Failure goes into a znode or a State, beside its whole message.
constexpr size_t kLongestStoredCause = 4096;

template <class T, template <class...> class Template>
constexpr bool kIsA = false;
template <template <class...> class Template, class... Arguments>
constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <class T>
concept NamedValues = kIsA<T, std::vector> && kIsA<typename T::value_type, std::pair>;

// Takes the first of "a, b, c".
std::string_view take_name(std::string_view& names) {
  const std::string_view name = names.substr(0, names.find(','));
  names.remove_prefix(std::min(names.size(), name.size() + 2));
  return name;
}

std::string process_key(std::string_view member, const char* key) {
  return member == "process" ? key : std::string(member) + "_" + key;
}

template <class T>
Json write(T& value);
template <class T>
void read(const ParsedJson& json, T& value);

struct FieldWriter {
  void operator()(std::string_view, const IfSet&) { omits_unset = true; }
  void operator()(std::string_view name, ProcessId& process) {
    if (omits_unset && process.pid == 0) return;
    object[process_key(name, "pid")] = process.pid;
    if (!process.host.empty()) object[process_key(name, "host")] = process.host;
  }
  template <class T>
  void operator()(std::string_view name, T& value) {
    if constexpr (kIsA<T, std::optional>) {
      if (value) object[std::string(name)] = write(*value);
    } else if constexpr (requires { value.empty(); }) {
      if (!omits_unset || !value.empty()) object[std::string(name)] = write(value);
    } else if constexpr (std::is_scalar_v<T>) {
      if (!omits_unset || value != T()) object[std::string(name)] = write(value);
    } else {
      object[std::string(name)] = write(value);
    }
  }

  Json& object;
  bool omits_unset = false;
};

// A field that is absent keeps its default.
struct FieldReader {
  void operator()(std::string_view, const IfSet&) const {}
  void operator()(std::string_view name, ProcessId& process) const {
    (*this)(process_key(name, "pid"), process.pid);
    (*this)(process_key(name, "host"), process.host);
  }
  template <class T>
  void operator()(std::string_view name, T& value) const {
    const auto field = object.find(name);
    if (field == object.end()) return;
    if constexpr (kIsA<T, std::optional>) {
      if (!field->second.is_null()) read(field->second, value.emplace());
    } else {
      read(field->second, value);
    }
  }

  const ParsedJson::object_t& object;
};

template <class T, class Each>
void for_each_field(T& value, Each each) {
  value.fields([&]([[maybe_unused]] std::string_view names, auto&... members) {
    (each(take_name(names), members), ...);
  });
}

template <class T>
Json write(T& value) {
  if constexpr (std::same_as<T, ErrorKind>) {
    return kErrorKinds.at(static_cast<size_t>(value));
  } else if constexpr (std::same_as<T, bool>) {
    return value ? 1 : 0;
  } else if constexpr (std::is_scalar_v<T> || std::same_as<T, std::string>) {
    return value;
  } else if constexpr (NamedValues<T>) {
    Json object = Json::object();
    for (const auto& [name, each] : value) object[name] = each;
    return object;
  } else if constexpr (kIsA<T, std::vector>) {
    Json list = Json::array();
    for (auto& each : value) list.push_back(write(each));
    return list;
  } else {
    Json object = Json::object();
    for_each_field(value, FieldWriter{object});
    return object;
  }
}

// Throws Json::exception for a value of the wrong type.
template <class T>
void read(const ParsedJson& json, T& value) {
  if constexpr (std::same_as<T, ErrorKind>) {
    const auto known = std::ranges::find(kErrorKinds, json.get<std::string>());
    if (known != kErrorKinds.end()) value = static_cast<ErrorKind>(known - kErrorKinds.begin());
  } else if constexpr (std::same_as<T, bool>) {
    value = json.get<int>() != 0;
  } else if constexpr (std::same_as<T, double>) {
    value = json.is_null() ? std::nan("") : json.get<double>();
  } else if constexpr (std::is_scalar_v<T> || std::same_as<T, std::string>) {
    json.get_to(value);
  } else if constexpr (NamedValues<T>) {
    for (const auto& [name, each] : json.get_ref<const ParsedJson::object_t&>())
      read(each, value.emplace_back(name, typename T::value_type::second_type()).second);
  } else if constexpr (kIsA<T, std::vector>) {
    for (const ParsedJson& each : json.get_ref<const ParsedJson::array_t&>())
      read(each, value.emplace_back());
  } else {
    for_each_field(value, FieldReader{json.get_ref<const ParsedJson::object_t&>()});
  }
}

// Release 0.1.0 told only by the wording of the cause whether a dropped worker had fallen silent.
void migrate_from_0_1_0(const ParsedJson& json, Dropped& dropped) {
  if (!json.contains("silent")) dropped.silent = dropped.cause != "died" && dropped.cause != "left";
}

// What Event does for one type.
struct Codec {
  std::string_view name;
  void (*write)(void* fields, Json& object);
  Event (*read)(const ParsedJson& object, double time);
  std::optional<uint64_t> (*step)(const void* fields);
  ProcessId (*process)(const void* fields);
};

template <class Type>
constexpr Codec kCodec{Type::kName,
                       [](void* fields, Json& object) {
                         for_each_field(*static_cast<Type*>(fields), FieldWriter{object});
                       },
                       [](const ParsedJson& object, double time) {
                         Type fields;
                         read(object, fields);
                         if constexpr (std::same_as<Type, Dropped>)
                           migrate_from_0_1_0(object, fields);
                         return Event(std::move(fields), time);
                       },
                       [](const void* fields) -> std::optional<uint64_t> {
                         if constexpr (requires { &Type::step; })
                           return static_cast<const Type*>(fields)->step;
                         return std::nullopt;
                       },
                       [](const void* fields) -> ProcessId {
                         if constexpr (requires { &Type::process; })
                           return static_cast<const Type*>(fields)->process;
                         return {};
                       }};

template <class... Types>
constexpr std::array kCodecsOf{kCodec<Types>...};

// The frequent ones come first, and Unknown last.
constexpr auto& kCodecs =
    kCodecsOf<Committed, Progress, Sample, Spans, Audit, Message, Job, Started, Lost, Command,
              Finished, event::Leader, Resigned, Damaged, Saving, RolledBack, Routed, Joined,
              Dropped, Leased, Moved, Speculated, Benched, Retried, Stalled, Trial, Ranking, Result,
              Following, Over, Exiting, Waiting, Wanting, Planning, Admitted, Answer, Queued,
              Reservation, Registered, Leaving, Skimmed, Unknown>;

const Codec& codec_for(std::string_view name) {
  const auto found = std::ranges::find(kCodecs, name, &Codec::name);
  return found == kCodecs.end() ? kCodecs.back() : *found;
}

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

std::optional<Event> Event::parse(std::string_view line) try {
  const auto object = ParsedJson::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return std::nullopt;
  return codec_for(object.at("event").get_ref<const std::string&>())
      .read(object, object.value("time", 0.0));
} catch (const Json::exception&) {
  return std::nullopt;
}

std::string Event::to_line(double time) const {
  const Codec& codec = codec_for(name_);
  BSP_CHECK(codec.name == name_);
  Json object;
  object["time"] = time;
  object["event"] = name_;
  codec.write(fields_.get(), object);
  return text_of(object) + "\n";
}

std::optional<uint64_t> Event::step() const { return codec_for(name_).step(fields_.get()); }

ProcessId Event::process() const { return codec_for(name_).process(fields_.get()); }

std::string to_json(Failure failure) {
  failure.cause.resize(std::min(failure.cause.size(), kLongestStoredCause));
  return text_of(write(failure));
}

std::optional<Failure> parse_failure(std::string_view json) try {
  if (json.empty()) return std::nullopt;
  Failure failure;
  read(ParsedJson::parse(json), failure);
  return failure;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace bsp::coord
