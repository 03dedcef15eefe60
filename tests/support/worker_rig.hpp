#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <spdlog/spdlog.h>

#include "queue/store/runs/exchange.hpp"
#include "tests/support/fake_keepers.hpp"
#include "tests/support/manual_loop.hpp"
#include "workers/worker.hpp"

namespace jobq {

/// A link to a real store, whose exchanges go through a function of the test's.
class FakeLink final : public Link {
 public:
  using Line = std::function<Reply(const Request&)>;

  FakeLink(Store& store, Line line) : store_(store), line_(std::move(line)) {}

  [[nodiscard]] std::unique_ptr<Link> open_another() const override {
    return std::make_unique<FakeLink>(store_, line_);
  }
  std::string queue_id() override { return store_.id(); }
  std::string copy_name() override { return store_.copy_name(); }
  fs::path storage_root() override { return store_.storage_root(); }
  WorkerId join(const Hello& hello) override { return Exchange(store_).join(hello); }
  Reply exchange(const Request& request) override { return line_(request); }
  void empty_trash() override { jobq::empty_trash(store_); }
  /// ManualLoop::make_readable rings it.
  std::optional<int> bell() override { return -1; }
  void clear_bell() override {}

 private:
  Store& store_;
  Line line_;
};

/// The real worker on a real queue, with no process, no thread and no waiting. Destroying it is as
/// a `kill -9`: its spool stays.
struct WorkerRig {
  struct Setup {
    /// It has joined already.
    WorkerId id = 0;
    fs::path spools;
    std::vector<std::string> gpus;
    fs::path gpu_locks;
    FakeLink::Line line;
  };

  WorkerRig(Store& store, FakeClock& clock, const Setup& setup)
      : loop(clock),
        site{.queue = store.paths().database(),
             .link = std::make_shared<FakeLink>(store, setup.line),
             .storage = store.storage(),
             .spools = setup.spools},
        gpus(setup.gpus, {{"JQ_LOCK_DIR", setup.gpu_locks.string()}}, clock),
        workplace{.queue = site.queue,
                  .worker = setup.id,
                  .storage = site.storage,
                  .spool = Spool::create(setup.spools, setup.id),
                  .cuda_names = gpus.cuda_names()} {
    spdlog::set_level(spdlog::level::off);
  }

  void start(const WorkerOptions& options = {}) {
    worker.emplace(loop, keepers, site, workplace, gpus, options).start();
  }

  ManualLoop loop;
  FakeKeepers keepers{loop};
  Site site;
  GpuSet gpus;
  Workplace workplace;
  std::optional<Worker> worker;
};

}  // namespace jobq
