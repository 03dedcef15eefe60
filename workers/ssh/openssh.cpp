#include "workers/ssh/openssh.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "base/argv.hpp"
#include "base/terminal/console.hpp"

namespace jobq::ssh {
namespace {

void note_the_need(const Settings& settings) {
  if (settings.openssh_note.empty()) {
    return;
  }
  try {
    create_folders_durably(settings.openssh_note.parent_path(), 0700);
    write_file(settings.openssh_note, "");
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it only saves a try.
  }
}

int stand_by(const Flag& is_needed, const Settings& settings, const std::string& line) {
  try {
    if (is_needed.await(Millis(-1))) {
      note_the_need(settings);
      become_openssh(settings, line);
    }
  } catch (const std::system_error& error) {
    report_error(error.what());
  }
  return protocol::ssh_failed;
}

}  // namespace

bool has_needed_openssh(const Settings& settings) {
  std::error_code no_note;
  const fs::file_time_type written = fs::last_write_time(settings.openssh_note, no_note);
  return !no_note && fs::file_time_type::clock::now() - written < std::chrono::days(1);
}

void become_openssh(const Settings& settings, const std::string& line) {
  std::vector<std::string> words = settings.openssh;
  words.push_back(line);
  const std::vector<char*> argv = argv_of(words);
  ::execvp(argv.front(), argv.data());
  throw_errno("run", words.front());
}

OpensshStandby::OpensshStandby(const Settings& settings, const std::string& line)
    : process_([&] { return stand_by(is_needed_, settings, line); }, {.orphan_signal = SIGKILL}) {}

OpensshStandby::~OpensshStandby() {
  process_.signal(SIGKILL);
  static_cast<void>(process_.wait());
}

int OpensshStandby::take_over() const {
  is_needed_.raise();
  // Held open here, they would hide from the other end that the line has closed them.
  const File nothing = File::open("/dev/null", O_RDWR);
  ::dup2(nothing.descriptor(), STDIN_FILENO);
  ::dup2(nothing.descriptor(), STDOUT_FILENO);
  const Subprocess::End end = process_.wait();
  return end.signal == 0 ? end.status : protocol::ssh_failed;
}

}  // namespace jobq::ssh
