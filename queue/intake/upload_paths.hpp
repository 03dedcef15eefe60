#pragma once

#include "queue/intake/upload_listing.hpp"

namespace jobq::intake {

/// Makes a task run its snapshot, which is the folder `snapshot`, and not the original.
///
/// In a command and its parameters, an absolute path to something that the snapshot holds whole
/// becomes `{jq.upload}/...`. Other paths stay, since that is how users reach data that git
/// ignores. The worker and Python redirect the search paths, by JQ_UPLOADED_FROM.
void point_into_upload(TaskSpec& spec, const UploadSource& source, const fs::path& snapshot);

}  // namespace jobq::intake
