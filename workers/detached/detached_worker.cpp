#include "workers/detached/detached_worker.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/command_line/arguments.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "workers/detached/handover.hpp"

namespace jobq::workers {
namespace {

fs::path socket_of(const fs::path& folder, protocol::Purpose purpose) {
  return folder / (std::string(name_of(purpose)) + ".socket");
}

/// Its pid and its start time, as a pid alone is reused.
std::string name_of_process(int pid) {
  return std::to_string(pid) + " " +
         std::to_string(process_status(pid).value_or(ProcessStatus{}).start_time);
}

class AttachmentDialer final : public Dialer {
 public:
  explicit AttachmentDialer(const fs::path& socket) : listener_(listen_at(socket)) {}

  Duplex dial(const Flag& cancelled) override {
    std::array watched{pollfd{.fd = listener_.descriptor(), .events = POLLIN},
                       pollfd{.fd = cancelled.descriptor(), .events = POLLIN}};
    TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1));
    Handover handover = accept_handover(listener_);
    attacher_ = std::move(handover.giver);
    return {.in = std::move(handover.in), .out = std::move(handover.out)};
  }

  std::string hang_up() override {
    attacher_ = File();
    return "";
  }

  [[nodiscard]] int newer_line() const override { return listener_.descriptor(); }

 private:
  File listener_;
  File attacher_;
};

}  // namespace

std::unique_ptr<DetachedWorker> DetachedWorker::occupy(const fs::path& folder) {
  create_folders_durably(folder, 0700);
  File lock = File::open(folder / "lock", O_RDWR | O_CREAT);
  if (!lock.try_lock(LOCK_EX)) {
    return nullptr;
  }
  write_file(folder / "pid", name_of_process(::getpid()));
  return std::unique_ptr<DetachedWorker>(new DetachedWorker(folder, std::move(lock)));
}

std::unique_ptr<Dialer> DetachedWorker::listen(protocol::Purpose purpose) const {
  return std::make_unique<AttachmentDialer>(socket_of(folder_, purpose));
}

bool attach(const fs::path& folder, protocol::Purpose purpose) {
  const File worker = hand_over(socket_of(folder, purpose), STDIN_FILENO, STDOUT_FILENO);
  if (!worker) {
    return false;
  }
  char nothing = 0;
  TEMP_FAILURE_RETRY(::read(worker.descriptor(), &nothing, 1));
  return true;
}

void stop_detached(const fs::path& folder) {
  const File lock = File::open_if_exists(folder / "lock", O_RDWR);
  for (std::string told; lock && !lock.try_lock(LOCK_SH);) {
    // For a moment after a worker has moved in, the pid is still its predecessor's.
    const std::string recorded = read_file(folder / "pid").value_or("");
    const int pid = static_cast<int>(read_integer(split(recorded, ' ').front()).value_or(0));
    if (pid > 0 && name_of_process(pid) == recorded && told != recorded) {
      ::kill(pid, SIGTERM);
      told = recorded;
    }
    std::this_thread::sleep_for(Millis(20));
  }
}

}  // namespace jobq::workers
