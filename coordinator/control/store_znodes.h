#pragma once

namespace bsp::coord::store {

// Its children are the keys. Its version is the generation, which every deletion raises: a key that
// is made again starts from version 0, so a version says something only within one generation.
inline constexpr char kKeysNode[] = "store";
// Its children are the writers' receipts.
inline constexpr char kWritersNode[] = "store-writers";
// Their versions count the units by which the store has grown and shrunk.
inline constexpr char kGrownNode[] = "store-grown";
inline constexpr char kShrunkNode[] = "store-shrunk";

}  // namespace bsp::coord::store
