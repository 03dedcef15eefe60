#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/environment.hpp"

namespace jobq::cli {

struct Completions {
  struct Word {
    std::string text;
    std::string description;
  };

  /// What the shell should complete itself, "files" or "folders"; or "words".
  std::string kind = "words";
  std::vector<Word> words;
};

/// What may follow on a command line. The last of `words` is the one being typed, and may be empty.
/// It never makes a queue, waits for one, or fails because of one.
Completions complete(std::span<const std::string> words, const Environment& environment);

}  // namespace jobq::cli
