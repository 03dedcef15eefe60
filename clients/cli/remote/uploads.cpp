#include "clients/cli/remote/uploads.hpp"

#include "queue/intake/upload.hpp"
#include "queue/intake/values.hpp"
#include "queue/protocol/tree_receiver.hpp"
#include "queue/protocol/tree_sender.hpp"

namespace jobq::cli::remote {
namespace {

protocol::Tree tree_of(const fs::path& folder, const std::vector<intake::UploadEntry>& entries) {
  protocol::Tree tree;
  for (const intake::UploadEntry& listed : entries) {
    if (std::optional<protocol::TreeEntry> entry = protocol::describe_entry(folder, listed.path)) {
      entry->mode = listed.mode();
      entry->link_target = listed.link_target;
      entry->hash = listed.hash;
      tree.push_back(std::move(*entry));
    }
  }
  return tree;
}

std::vector<intake::UploadEntry> entries_of(const protocol::Tree& tree, const fs::path& folder) {
  std::vector<intake::UploadEntry> entries;
  for (const protocol::TreeEntry& entry : tree) {
    const fs::file_type type = fs::symlink_status(folder / entry.path).type();
    entries.push_back({.path = entry.path,
                       .status = fs::file_status(type, static_cast<fs::perms>(entry.mode)),
                       .link_target = entry.link_target});
  }
  return entries;
}

}  // namespace

void send_upload(Dialogue& dialogue, const intake::UploadFolder& written, const Origin& origin,
                 const fs::path& storage, std::int64_t limit) {
  const fs::path folder = intake::absolute_path(written.path, origin);
  const intake::UploadPlan plan =
      intake::plan_upload({.path = folder, .scope = written.scope}, origin, storage, limit);
  if (plan.entries.empty()) {
    return;
  }
  const protocol::Tree tree = tree_of(folder, plan.entries);
  dialogue.say(Upload{.folder = written.path,
                      .snapshot = plan.snapshot,
                      .tree = tree,
                      .source = plan.source,
                      .scope = written.scope});
  const std::vector<protocol::Want> wants = dialogue.expect<Missing>().first.wants;
  for (protocol::TreeSender sender(folder, tree, wants); !sender.is_done();) {
    const auto [piece, bytes] = sender.next();
    dialogue.say(piece, bytes);
  }
}

std::string receive_upload(Dialogue& dialogue, const Upload& upload,
                           const storage::Storage& storage) {
  if (fs::exists(storage.resolve(upload.snapshot))) {
    sync_path(storage.resolve(upload.snapshot).parent_path());
    dialogue.say(Missing{});
    return upload.snapshot;
  }
  return intake::build_upload(storage, [&](const fs::path& folder) {
    const fs::path pieces = folder.string() + "-pieces";
    try {
      protocol::TreeReceiver receiver(folder, pieces, upload.tree,
                                      protocol::TreeReceiver::Mode::whole,
                                      storage::SharedFiles(storage));
      dialogue.say(Missing{.wants = receiver.wants()});
      while (!receiver.has_all()) {
        const auto [piece, bytes] = dialogue.expect<protocol::Piece>();
        receiver.take(piece, bytes);
      }
      receiver.finish();
    } catch (...) {
      remove_tree(pieces);
      throw;
    }
    return entries_of(upload.tree, folder);
  });
}

}  // namespace jobq::cli::remote
