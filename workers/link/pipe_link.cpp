#include <utility>

#include "base/errors.hpp"
#include "workers/link/link.hpp"
#include "workers/link/pipe.hpp"

namespace jobq::workers {
namespace {

class PipeLink final : public Link {
 public:
  PipeLink(std::shared_ptr<Pipe> pipe, protocol::Welcome welcome)
      : pipe_(std::move(pipe)), welcome_(std::move(welcome)) {}

  [[nodiscard]] std::unique_ptr<Link> open_another() const override {
    return open_pipe_link(pipe_, welcome_);
  }

  std::string queue_id() override { return welcome_.queue_id; }
  std::string copy_name() override { return welcome_.copy_name; }
  fs::path storage_root() override { return welcome_.storage_root; }

  WorkerId join(const protocol::Hello& hello) override {
    try {
      return Pipe::Turn(*pipe_).ask<protocol::Joined>(hello).worker;
    } catch (const UserError&) {
      throw;
    } catch (const std::runtime_error& error) {
      std::this_thread::sleep_for(Millis(200));
      throw BusyError(error.what());
    }
  }

  protocol::Reply exchange(const protocol::Request& request) override {
    return pipe_->is_queue_replaced() ? protocol::Reply{.refused = true}
                                      : Pipe::Turn(*pipe_).ask<protocol::Reply>(request);
  }

  void empty_trash() override {}  // `jq serve` does.

  std::optional<int> bell() override { return pipe_->bell().descriptor(); }
  void clear_bell() override { pipe_->bell().lower(); }
  void hang_up() override { pipe_->close(); }

 private:
  std::shared_ptr<Pipe> pipe_;
  protocol::Welcome welcome_;
};

}  // namespace

std::unique_ptr<Link> open_pipe_link(std::shared_ptr<Pipe> pipe, const protocol::Welcome& welcome) {
  return std::make_unique<PipeLink>(std::move(pipe), welcome);
}

}  // namespace jobq::workers
