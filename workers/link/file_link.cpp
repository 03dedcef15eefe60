#include "base/disk_space.hpp"
#include "base/errors.hpp"
#include "queue/storage/bell.hpp"
#include "queue/store/runs/exchange.hpp"
#include "queue/store/runs/replies.hpp"
#include "workers/link/link.hpp"

namespace jobq::workers {
namespace {

class FileLink final : public Link {
 public:
  explicit FileLink(const storage::QueuePaths& queue)
      : store_(queue, {.limit = std::chrono::seconds(1)}), exchange_(store_) {}

  [[nodiscard]] std::unique_ptr<Link> open_another() const override {
    if (!fs::exists(store_.paths().database())) {
      throw UserError("the queue is gone");  // Opening it would make a new one.
    }
    return open_file_link(store_.paths());
  }

  std::string queue_id() override { return store_.id(); }
  std::string copy_name() override { return store_.copy_name(); }
  fs::path storage_root() override { return store_.storage_root(); }

  WorkerId join(const protocol::Hello& hello) override { return exchange_.join(hello); }

  protocol::Reply exchange(const protocol::Request& request) override {
    // What is written to a deleted file is lost, and new tasks go to another by the same name.
    if (store_.database().has_moved()) {
      return {.refused = true};
    }
    if (std::optional<protocol::Reply> reply = store::answer_without_writing(store_, request)) {
      return std::move(*reply);
    }
    if (request.sequence && request.paused.empty()) {
      keep_reserve(store_.paths().reserve());
    }
    return exchange_.exchange(request);
  }

  void empty_trash() override { jobq::store::empty_trash(store_); }

  std::optional<int> bell() override {
    if (!bell_) {
      bell_ = std::make_unique<storage::BellListener>(store_.paths().work_bell());
    }
    return bell_->file() ? std::optional(bell_->file().descriptor()) : std::nullopt;
  }

  void clear_bell() override { bell_->clear(); }

 private:
  store::Store store_;
  store::Exchange exchange_;
  std::unique_ptr<storage::BellListener> bell_;
};

}  // namespace

std::unique_ptr<Link> open_file_link(const storage::QueuePaths& queue) {
  return std::make_unique<FileLink>(queue);
}

}  // namespace jobq::workers
