#pragma once

#include <map>
#include <string>

#include "queue/intake/upload.hpp"

namespace jobq::cli {

/// Whoever runs this command from another host, and what they have sent along.
struct Caller {
  Origin origin;
  /// What `--from` names.
  std::string text;
  /// Each `--upload`, by its folder as it was written.
  std::map<intake::UploadFolder, intake::TakenUpload> uploads;
};

}  // namespace jobq::cli
