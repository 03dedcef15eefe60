#pragma once

#include <string>
#include <string_view>

namespace jobq::display {

/// A whole SVG document, which needs no script and follows the reader's choice of light or dark.
/// `folded` is as for `lay_out_flame`. Both arguments may hold anything: it all becomes text.
std::string draw_flame_graph(std::string_view folded, std::string_view title);

}  // namespace jobq::display
