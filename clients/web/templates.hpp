#pragma once

#include <string>

#include "clients/web/data.hpp"

namespace jobq::web {

/// Fills a file of templates/. All text in `data` is made printable and escaped, and a template has
/// no way round that. Any thread may call it.
std::string render(const std::string& name, Data data);

}  // namespace jobq::web
