#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "queue/protocol/checksum.hpp"
#include "queue/protocol/tree.hpp"
#include "queue/storage/shared_files.hpp"

namespace jobq::protocol {

/// Takes in a tree from a sender that it need not trust: nothing is written outside `target` and
/// `aside`, or through a link. Files collect in `aside`, where a later receiver goes on after a
/// cut, and reach `target` only when all are there, checked and synced.
///
/// UserError means that the sender is at fault. After any other exception, try a new receiver.
class TreeReceiver {
 public:
  enum class Mode : std::uint8_t {
    /// `target` appears all at once, and never changes.
    whole,
    /// The entries are laid over what `target` holds.
    merge,
    /// `target` comes to hold the entries and nothing else. They must be sorted.
    replace
  };

  /// For `replace`: given the tree, it says which entries to take and what to remove.
  using Chooser = std::function<Tree(const Tree&)>;

  /// `aside` is for this target alone, and on the same file system. Throws while another receiver
  /// has it, as one whose line was cut may not have noticed yet.
  /// What `shared` has by an entry's hash is taken from there.
  TreeReceiver(fs::path target, fs::path aside, Tree tree, Mode mode,
               const std::optional<storage::SharedFiles>& shared = std::nullopt,
               const Chooser& choose = {});

  [[nodiscard]] const Tree& tree() const { return tree_; }
  [[nodiscard]] const std::vector<Want>& wants() const { return wants_; }
  [[nodiscard]] std::int64_t bytes_listed() const;
  [[nodiscard]] std::int64_t bytes_wanted() const;
  [[nodiscard]] bool has_all() const { return next_want_ == wants_.size(); }

  void take(const Piece& piece, std::string_view bytes);

  /// Before any `take`: a file whose `link_target` names one under `folder` becomes a hard link to
  /// that, and is no longer wanted.
  void link_files_from(const fs::path& folder);

  /// Before `finish`: moves what that would remove into `folder`, on the same file system.
  void keep_removed_in(const fs::path& folder) const;

  /// Puts everything in place, durably.
  void finish();

 private:
  [[nodiscard]] fs::path partial(const TreeEntry& entry) const;
  [[nodiscard]] fs::path linked(const TreeEntry& entry) const;
  void close_file(const TreeEntry& entry, std::uint64_t checksum);
  void lay_out(const fs::path& top) const;

  fs::path target_;
  fs::path aside_;
  File lock_;
  Tree tree_;
  Mode mode_;
  std::vector<Want> wants_;
  /// The entries that have to be laid out. The files among them wait in `aside`, or will.
  std::vector<std::size_t> changes_;
  std::size_t next_want_ = 0;
  File file_;
  std::int64_t offset_ = 0;
  Checksum checksum_;
};

}  // namespace jobq::protocol
