#include "queue/intake/upload.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <format>

#include <boost/hash2/sha2.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "queue/storage/git_state.hpp"
#include "queue/storage/shared_files.hpp"

namespace jobq::intake {
namespace {

using Hash = boost::hash2::sha2_512_256;
using Entries = std::vector<UploadEntry>;

// The owner must be able to fill a folder, to copy from it, and to remove it.
fs::perms kept_mode(const fs::file_status& status) {
  const fs::perms needed = fs::is_directory(status) ? fs::perms::owner_all : fs::perms::owner_read;
  return (status.permissions() & fs::perms::all) | needed;
}

/// Gives the files that lack one their hashes, and returns the name of a snapshot of them.
std::string read_hashes(const fs::path& folder, Entries& entries) {
  Hash hash;
  for (UploadEntry& entry : entries) {
    std::string content = "folder";
    if (fs::is_symlink(entry.status)) {
      content = "link " + entry.link_target;
    } else if (fs::is_regular_file(entry.status)) {
      entry.hash = entry.hash.empty() ? storage::hash_of_file(folder / entry.path) : entry.hash;
      content = "file " + entry.hash;
    }
    const std::string record =
        std::format("{1}{0}{2:o}{0}{3}{0}", '\0', entry.path, entry.mode(), content);
    hash.update(record.data(), record.size());
  }
  return storage::Storage::upload(to_string(hash.result()));
}

Entries copy_entries(const fs::path& from, const fs::path& to, Entries entries,
                     const storage::SharedFiles& shared) {
  fs::create_directory(to);
  for (UploadEntry& entry : entries) {
    if (fs::is_symlink(entry.status)) {
      fs::create_symlink(entry.link_target, to / entry.path);
    } else if (fs::is_directory(entry.status)) {
      fs::create_directory(to / entry.path);
    } else if (!shared.link(entry.hash, entry.mode(), to / entry.path)) {
      fs::copy_file(from / entry.path, to / entry.path);
      entry.hash.clear();  // The file may have changed since it was read.
    }
  }
  return entries;
}

/// A shell's $PWD keeps the links by which the user came there.
void add_other_paths(UploadSource& source, const fs::path& folder, const Origin& origin) {
  const fs::path from_here = fs::path(source.paths.front()).lexically_relative(origin.cwd);
  for (fs::path path : {folder, value_of(origin.environment, "PWD") / from_here}) {
    path = (path / "").lexically_normal().parent_path();
    if (std::error_code absent; path.is_absolute() && fs::equivalent(path, folder, absent) &&
                                std::ranges::count(source.paths, path.native()) == 0) {
      source.paths.push_back(path);
    }
  }
}

}  // namespace

UploadPlan plan_upload(const UploadFolder& wanted, const Origin& origin, const fs::path& storage,
                       std::int64_t limit) {
  const fs::path folder = wanted.path;
  const auto refusal = [&](const std::string& reason) {
    return UsageError("cannot upload " + quote(folder.native()) + ": " + reason);
  };
  UploadPlan plan;
  if (std::error_code error; wanted.scope == UploadScope::code && !fs::exists(folder, error)) {
    return plan;
  }
  try {
    plan = list_upload(wanted, origin, storage, limit);
    add_other_paths(plan.source, folder, origin);
    const fs::path real = plan.source.paths.front();
    const bool is_known =
        origin.git && storage::repository_root(real) == storage::repository_root(origin.cwd);
    if (wanted.scope != UploadScope::whole) {
      plan.source.git = is_known ? origin.git : storage::git_state(real);
    }
    for (UploadEntry& entry : plan.entries) {
      entry.status.permissions(kept_mode(entry.status));
    }
    plan.snapshot = read_hashes(folder, plan.entries);
  } catch (const fs::filesystem_error& error) {
    throw refusal("cannot read " + quote(error.path1().native()) + ": " + error.code().message());
  } catch (const std::system_error& error) {
    throw refusal(error.what());
  }
  if (plan.entries.empty() && wanted.scope != UploadScope::code) {
    throw refusal("it is empty, or a .gitignore names everything in it");
  }
  return plan;
}

std::string build_upload(const storage::Storage& storage,
                         const std::function<Entries(const fs::path&)>& fill) {
  const fs::path aside = storage.resolve(storage::Storage::upload("partial-" + random_name()));
  storage.require_present();
  create_folders_durably(aside.parent_path());
  try {
    Entries entries = fill(aside);
    for (const UploadEntry& entry : entries) {
      if (!fs::is_symlink(entry.status)) {
        fs::permissions(aside / entry.path, entry.status.permissions());
      }
    }
    sync_tree(aside);

    std::string snapshot = read_hashes(aside, entries);
    const storage::SharedFiles shared(storage);
    for (const UploadEntry& entry : entries) {
      shared.add(entry.hash, entry.mode(), aside / entry.path);
    }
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

TakenUpload make_upload(const UploadFolder& folder, const Origin& origin,
                        const storage::Storage& storage, std::int64_t limit) {
  const UploadPlan plan = plan_upload(folder, origin, storage.folder(), limit);
  if (plan.entries.empty()) {
    return {};
  }
  if (fs::exists(storage.resolve(plan.snapshot))) {
    sync_path(storage.resolve(plan.snapshot).parent_path());
    return {.snapshot = plan.snapshot, .source = plan.source};
  }
  const auto fill = [&](const fs::path& copy) {
    return copy_entries(folder.path, copy, plan.entries, storage::SharedFiles(storage));
  };
  return {.snapshot = build_upload(storage, fill), .source = plan.source};
}

}  // namespace jobq::intake
