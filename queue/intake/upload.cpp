#include "queue/intake/upload.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cstdio>
#include <format>

#include <boost/hash2/sha2.hpp>

#include "queue/model/errors.hpp"
#include "queue/model/text.hpp"

namespace jobq {
namespace {

using Hash = boost::hash2::sha2_512_256;
using Entries = std::vector<UploadEntry>;

// The owner must be able to fill a folder, to copy from it, and to remove it.
fs::perms kept_mode(const fs::file_status& status) {
  const fs::perms needed = fs::is_directory(status) ? fs::perms::owner_all : fs::perms::owner_read;
  return (status.permissions() & fs::perms::all) | needed;
}

std::string hash_of_file(const fs::path& path) {
  const File file = File::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  Hash hash;
  std::int64_t offset = 0;
  for (std::string bytes; !(bytes = file.read_at(offset, 1 << 20)).empty();
       offset += std::ssize(bytes)) {
    hash.update(bytes.data(), bytes.size());
  }
  return to_string(hash.result());
}

std::string digest_of(const fs::path& folder, const Entries& entries) {
  Hash hash;
  for (const auto& [path, status] : entries) {
    std::string content = "folder";
    if (fs::is_symlink(status)) {
      content = "link " + fs::read_symlink(folder / path).string();
    } else if (fs::is_regular_file(status)) {
      content = "file " + hash_of_file(folder / path);
    }
    const std::string record = std::format("{1}{0}{2:o}{0}{3}{0}", '\0', path,
                                           static_cast<int>(status.permissions()), content);
    hash.update(record.data(), record.size());
  }
  return to_string(hash.result());
}

void copy_entries(const fs::path& from, const fs::path& to, const Entries& entries) {
  fs::create_directory(to);
  for (const auto& [path, status] : entries) {
    if (fs::is_symlink(status)) {
      fs::copy_symlink(from / path, to / path);
    } else if (fs::is_directory(status)) {
      fs::create_directory(to / path);
    } else {
      fs::copy_file(from / path, to / path);
    }
  }
}

}  // namespace

UploadPlan plan_upload(const fs::path& folder, const fs::path& storage, std::int64_t limit) {
  const auto refusal = [&](const std::string& reason) {
    return UsageError("cannot upload " + quote(folder.native()) + ": " + reason);
  };
  UploadPlan plan;
  try {
    plan.entries = list_upload(folder, storage, limit);
    for (UploadEntry& entry : plan.entries) {
      entry.status.permissions(kept_mode(entry.status));
    }
    plan.snapshot = Storage::upload(digest_of(folder, plan.entries));
  } catch (const fs::filesystem_error& error) {
    throw refusal("cannot read " + quote(error.path1().native()) + ": " + error.code().message());
  } catch (const std::system_error& error) {
    throw refusal(error.what());
  }
  if (plan.entries.empty()) {
    throw refusal("it is empty, or a .gitignore names everything in it");
  }
  return plan;
}

std::string build_upload(const Storage& storage,
                         const std::function<Entries(const fs::path&)>& fill) {
  const fs::path aside = storage.resolve(Storage::upload("partial-" + random_name()));
  create_folders_durably(aside.parent_path());
  try {
    const Entries entries = fill(aside);
    for (const auto& [path, status] : entries) {
      if (!fs::is_symlink(status)) {
        fs::permissions(aside / path, status.permissions());
      }
    }
    sync_tree(aside);
    // Named after the copy, since a file may have changed since it was first read.
    std::string snapshot = Storage::upload(digest_of(aside, entries));
    if (::rename(aside.c_str(), storage.resolve(snapshot).c_str()) != 0) {
      if (errno != ENOTEMPTY && errno != EEXIST) {
        throw_errno("store", storage.resolve(snapshot));
      }
      remove_tree(aside);  // Another process stored the same content first.
    }
    sync_path(aside.parent_path());
    return snapshot;
  } catch (...) {
    remove_tree(aside);
    throw;
  }
}

std::string make_upload(const fs::path& folder, const Storage& storage, std::int64_t limit) {
  const UploadPlan plan = plan_upload(folder, storage.folder(), limit);
  if (fs::exists(storage.resolve(plan.snapshot))) {
    sync_path(storage.resolve(plan.snapshot).parent_path());
    return plan.snapshot;
  }
  return build_upload(storage, [&](const fs::path& copy) {
    copy_entries(folder, copy, plan.entries);
    return plan.entries;
  });
}

}  // namespace jobq
