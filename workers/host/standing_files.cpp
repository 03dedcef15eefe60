#include "workers/host/standing_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <format>
#include <optional>
#include <sstream>
#include <system_error>
#include <utility>

#include "base/text.hpp"

namespace jobq::workers {
namespace {

constexpr std::string_view standing_suffix = ".standing";
constexpr int most_folder_entries = 1000;
constexpr std::size_t longest_standing = 8192;
constexpr Millis renewal_interval = Standing::lifetime / 5;

/// Three lines. What follows them is left from a longer standing.
std::string to_text(const Standing& standing) {
  return std::format("{} {} {}\n{}\n{}\n", standing.at.time_since_epoch().count(), standing.use,
                     standing.inherited_use,
                     join({standing.held.begin(), standing.held.end()}, ","),
                     join({standing.wanted.begin(), standing.wanted.end()}, ","));
}

std::optional<Standing> parse_standing(const std::string& text) {
  std::istringstream lines(text);
  Standing standing;
  std::int64_t at = 0;
  lines >> at >> standing.use >> standing.inherited_use;
  lines.ignore();
  for (std::set<std::string>* devices : {&standing.held, &standing.wanted}) {
    std::string line;
    std::getline(lines, line);
    const std::vector<std::string> names = nonempty_parts(line, ',');
    devices->insert(names.begin(), names.end());
  }
  // Sums and differences of these must not overflow.
  const auto is_possible = [](double use) { return use >= 0 && use < 1e6; };
  if (!lines.good() || at < 0 || !is_possible(standing.use) ||
      !is_possible(standing.inherited_use)) {
    return std::nullopt;
  }
  standing.at = Instant(Millis(at));
  return standing;
}

/// How many names it has, if it is a plain file; else 0.
nlink_t count_names(const File& file, struct stat& status) {
  return ::fstat(file.descriptor(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_nlink : 0;
}

std::optional<Standing> read_standing(const fs::path& path) try {
  const File file = File::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status{};
  // With a hard link, one user could make another's file count twice.
  if (count_names(file, status) != 1) {
    return std::nullopt;
  }
  std::optional<Standing> standing = parse_standing(file.read_at(0, longest_standing));
  if (standing) {
    standing->user = status.st_uid;
    standing->worker = path.filename();
    standing->is_alive = !file.try_lock(LOCK_SH);
  }
  return standing;
} catch (const std::system_error&) {
  return std::nullopt;
}

}  // namespace

StandingFiles::StandingFiles(fs::path folder, const Clock& clock)
    : folder_(std::move(folder)),
      clock_(clock),
      own_{
          .user = ::geteuid(), .worker = random_name().append(standing_suffix), .at = clock.now()} {
}

void StandingFiles::publish(std::set<std::string> held, std::set<std::string> wanted) {
  const Instant now = clock_.now();
  const bool is_due =
      !(held.empty() && wanted.empty()) && std::chrono::abs(now - own_.at) >= renewal_interval;
  if (!is_due && held == own_.held && wanted == own_.wanted) {
    return;
  }
  own_.advance_to(now);
  own_.held = std::move(held);
  own_.wanted = std::move(wanted);
  if (struct stat status{}; count_names(file_, status) == 0) {
    create_file();  // Also when the folder has been cleaned.
  }
  // In place, since renaming a new file over it would make each task's start wait for the disk.
  const std::string text = to_text(own_);
  if (file_ && ::pwrite(file_.descriptor(), text.data(), text.size(), 0) != std::ssize(text)) {
    ::unlink((folder_ / own_.worker).c_str());
  }
}

void StandingFiles::create_file() {
  file_ =
      File(::open((folder_ / own_.worker).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file_) {
    return;
  }
  ::flock(file_.descriptor(), LOCK_EX | LOCK_NB);
  ::fchmod(file_.descriptor(), 0444);
  for (Standing& other : others()) {
    // Of workers that start together, only one can remove it.
    if (other.user == own_.user && !other.is_alive &&
        ::unlink((folder_ / other.worker).c_str()) == 0) {
      other.advance_to(own_.at);
      own_.inherited_use += other.use + other.inherited_use;
    }
  }
}

std::vector<Standing> StandingFiles::others() const {
  std::vector<Standing> standings;
  std::error_code error;
  int entries = 0;
  for (fs::directory_iterator entry(folder_, error), end;
       !error && entry != end && ++entries <= most_folder_entries; entry.increment(error)) {
    const fs::path& path = entry->path();
    if (!path.native().ends_with(standing_suffix) || path.filename() == own_.worker) {
      continue;
    }
    if (std::optional<Standing> standing = read_standing(path)) {
      standings.push_back(std::move(*standing));
    }
  }
  return standings;
}

}  // namespace jobq::workers
