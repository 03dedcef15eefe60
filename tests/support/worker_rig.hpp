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
class FakeLink final : public workers::Link {
 public:
  using Line = std::function<protocol::Reply(const protocol::Request&)>;

  FakeLink(store::Store& store, Line line) : store_(store), line_(std::move(line)) {}

  [[nodiscard]] std::unique_ptr<workers::Link> open_another() const override {
    return std::make_unique<FakeLink>(store_, line_);
  }
  std::string queue_id() override { return store_.id(); }
  std::string copy_name() override { return store_.copy_name(); }
  fs::path storage_root() override { return store_.storage_root(); }
  WorkerId join(const protocol::Hello& hello) override {
    return store::Exchange(store_).join(hello);
  }
  protocol::Reply exchange(const protocol::Request& request) override { return line_(request); }
  void empty_trash() override { jobq::store::empty_trash(store_); }
  /// ManualLoop::make_readable rings it.
  std::optional<int> bell() override { return -1; }
  void clear_bell() override {}

 private:
  store::Store& store_;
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

  WorkerRig(store::Store& store, FakeClock& clock, const Setup& setup)
      : loop(clock),
        site{.queue = store.paths().database(),
             .link = std::make_shared<FakeLink>(store, setup.line),
             .storage = store.storage(),
             .spools = setup.spools},
        gpus(setup.gpus, {{"JQ_LOCK_DIR", setup.gpu_locks.string()}}, clock),
        workplace{.queue = site.queue,
                  .worker = setup.id,
                  .storage = site.storage,
                  .spool = workers::Spool::create(setup.spools, setup.id),
                  .cuda_names = gpus.cuda_names()} {
    spdlog::set_level(spdlog::level::off);
  }

  void start(const workers::WorkerOptions& options = {}) {
    worker.emplace(loop, keepers, site, workplace, gpus, options).start();
  }

  ManualLoop loop;
  FakeKeepers keepers{loop};
  workers::Site site;
  workers::GpuSet gpus;
  workers::Workplace workplace;
  std::optional<workers::Worker> worker;
};

}  // namespace jobq
