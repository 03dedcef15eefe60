#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jobq {

/// The patterns of .gitignore files, as gitignore(5) defines them. Paths are relative to one top
/// folder. It is for the caller not to look inside an ignored folder.
class IgnoreRules {
 public:
  /// Adds the lines of the file in `folder`, which is "" for the top. They overrule earlier ones.
  void add(std::string_view text, std::string_view folder);

  [[nodiscard]] bool ignores(std::string_view path, bool is_folder) const;

 private:
  struct Rule {
    /// The steps of the folder that it is for, taken literally.
    std::vector<std::string> folder;
    /// A glob for each further step; `**` is any number of steps.
    std::vector<std::string> globs;
    bool only_folders = false;
    bool negated = false;
  };

  std::vector<Rule> rules_;
};

}  // namespace jobq
