#include "clients/cli/context.hpp"

#include "base/terminal/console.hpp"
#include "queue/store/store.hpp"

namespace jobq::cli {

store::Store& Context::store() {
  if (!store_) {
    const auto explain = [file = paths().database().string()] {
      note("waiting for another process to finish writing to " + file +
           " (an open transaction in sqlite3 would do this)");
    };
    store_ = std::make_shared<store::Store>(paths(), store::Patience{.on_long_wait = explain});
  }
  return *store_;
}

}  // namespace jobq::cli
