#include "jobs/workflow/error.hpp"

#include <algorithm>

#include "base/suggest.hpp"
#include "base/text.hpp"

namespace jobq::workflow {

std::string Error::in_file(const std::string& file) const {
  return file + (line_ > 0 ? ":" + std::to_string(line_) : "") + ": " + what();
}

std::string_view head(std::string_view text, std::size_t bytes) {
  while (bytes > 0 && bytes < text.size() &&
         (static_cast<unsigned char>(text[bytes]) & 0xC0U) == 0x80U) {
    --bytes;
  }
  return text.substr(0, bytes);
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (auto at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    replaced.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return replaced.append(text);
}

std::string excerpt(std::string_view text, std::size_t bytes) {
  std::string line(head(text, bytes));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text.size() > bytes ? line + "..." : line;
}

std::string suggest(std::string_view typed, const std::vector<std::string>& names) {
  constexpr std::size_t most_listed = 8;
  std::string nearest = did_you_mean(typed, names);
  if (!nearest.empty() || names.empty() || names.size() > most_listed) {
    return nearest;
  }
  return "; the choices are " + excerpt(join(names, ", "), 256);
}

void require_among(const std::vector<std::string>& choices, const std::string& given,
                   const std::string& lead, int line) {
  if (std::ranges::count(choices, given) == 0) {
    throw Error(lead + " " + quote(given) + suggest(given, choices), line);
  }
}

}  // namespace jobq::workflow
