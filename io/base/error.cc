#include "io/base/error.h"

#include <cstdio>
#include <cstdlib>

namespace bsp {

void refuse(const std::string& cause) { throw Error(Status::kBadInput, cause); }

Error to_error(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Status::kFailed, "out of memory", ErrorKind::kOutOfMemory};
  } catch (const std::exception& error) {
    return {Status::kFailed, error.what()};
  } catch (...) {
    return {Status::kFailed, "an exception that is no std::exception"};
  }
}

void invariant_broken(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "bsp-run: internal error at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace bsp
