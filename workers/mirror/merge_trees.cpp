#include "workers/mirror/merge_trees.hpp"

#include <map>
#include <string>
#include <utility>

namespace jobq::workers {

using protocol::EntryKind;
using protocol::TreeEntry;

protocol::Tree merge_trees(const protocol::Tree& base, const protocol::Tree& ours,
                           const protocol::Tree& theirs) {
  std::map<std::string, TreeEntry> entries;
  for (const TreeEntry& entry : base) {
    entries[entry.path] = entry;
  }
  std::map<std::string, TreeEntry> changes;
  for (const protocol::Tree* side : {&theirs, &ours}) {
    for (const TreeEntry& change : protocol::changes_between(base, *side)) {
      const auto rank = [](const TreeEntry& entry) {
        return std::pair(entry.kind != EntryKind::gone, entry.modified_ns);
      };
      if (const auto [other, is_new] = changes.try_emplace(change.path, change);
          !is_new && rank(change) >= rank(other->second)) {
        other->second = change;
      }
    }
  }
  changes.merge(entries);

  // One host may have removed a folder that the other has written to.
  for (const auto& [path, entry] : changes) {
    for (fs::path above = fs::path(path).parent_path();
         entry.kind != EntryKind::gone && !above.empty(); above = above.parent_path()) {
      changes[above] = {.path = above, .kind = EntryKind::folder};
    }
  }
  protocol::Tree merged;
  for (auto& [path, entry] : changes) {
    if (entry.kind != EntryKind::gone) {
      merged.push_back(std::move(entry));
    }
  }
  return merged;
}

}  // namespace jobq::workers
