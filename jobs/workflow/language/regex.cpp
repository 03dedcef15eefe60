#include "jobs/workflow/language/regex.hpp"

#include <algorithm>
#include <stdexcept>

// Not std::regex, which can overflow the stack and backtracks without limit.
#include <boost/regex.hpp>

#include "base/text.hpp"
#include "jobs/workflow/error.hpp"

namespace jobq::workflow {

bool regex_matches(const std::string& text, const std::string& pattern) {
  // The work that the library allows itself grows with both.
  constexpr std::size_t longest = 4096;
  if (std::max(text.size(), pattern.size()) > longest) {
    throw Error("a regular expression and the text that it searches may each have at most 4K");
  }
  // As in Argo, `^` and `$` are the ends of the whole text, and `.` is no line feed.
  const boost::regex compiled(pattern, boost::regex::perl | boost::regex::no_mod_m |
                                           boost::regex::no_mod_s | boost::regex::no_except);
  if (compiled.status() != 0) {
    throw Error(quote(pattern) + " is not a regular expression");
  }
  try {
    return boost::regex_search(text, compiled);
  } catch (const std::runtime_error&) {
    throw Error(quote(pattern) + " takes too long to match; take out repeats within repeats");
  }
}

}  // namespace jobq::workflow
