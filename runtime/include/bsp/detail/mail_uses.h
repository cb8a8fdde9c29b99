// The ways in which an app's code writes and reads letters. A letter does not say what it holds,
// so an app whose two sides do not match is refused before it runs.
#pragma once

#include <map>
#include <set>
#include <string>

#include "bsp/detail/field_types.h"

namespace bsp::detail {

enum class MailCall { kSend, kReceive, kPost, kCollect, kLetterTo, kForEachLetter };

class MailUses {
 public:
  template <class App>
  static MailUses& of() {
    static MailUses uses;
    return uses;
  }

  // Costs nothing where it stands: to compile it is to have it noted when the plugin is loaded.
  template <class App, MailCall kCall, class T = char>
  static void note() {
    static_cast<void>(&kIsNoted<App, kCall, T>);
  }

  // Throws an InputError.
  void check() const;

 private:
  template <class T>
  bool add(MailCall call) {
    std::vector<std::string> fields;
    add_field_types<T>(fields);
    add(call, fields);
    return true;
  }
  void add(MailCall call, const std::vector<std::string>& fields);

  template <class App, MailCall kCall, class T>
  static inline const bool kIsNoted = of<App>().template add<T>(kCall);

  std::map<MailCall, std::set<std::string>> types_;
};

}  // namespace bsp::detail
