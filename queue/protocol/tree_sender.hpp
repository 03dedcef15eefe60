#pragma once

#include <string>
#include <utility>
#include <vector>

#include "queue/protocol/checksum.hpp"
#include "queue/protocol/tree.hpp"

namespace jobq::protocol {

/// Reads the wanted files of a tree, a piece at a time. A file that has grown since it was listed
/// is sent as far as it went then.
class TreeSender {
 public:
  /// Throws UserError for wants that the tree cannot meet.
  TreeSender(fs::path folder, Tree tree, std::vector<Want> wants);

  [[nodiscard]] bool is_done() const { return next_want_ == wants_.size(); }

  /// Throws UserError for a file that may not be read. After any other exception the tree has
  /// changed: list it again.
  std::pair<Piece, std::string> next();

 private:
  fs::path folder_;
  Tree tree_;
  std::vector<Want> wants_;
  std::size_t next_want_ = 0;
  File file_;
  Checksum checksum_;
};

}  // namespace jobq::protocol
