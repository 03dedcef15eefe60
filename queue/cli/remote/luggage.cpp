#include "queue/cli/remote/luggage.hpp"

#include <algorithm>

#include "queue/cli/enqueue_options.hpp"
#include "queue/intake/submission.hpp"
#include "queue/intake/text_file.hpp"

namespace jobq::remote {

Luggage Luggage::of(const Arguments& arguments) {
  Luggage luggage;
  TaskRequest request = read_task_request(arguments);
  const std::string file = arguments.text("from");
  luggage.text = file.empty() ? "" : read_text_file(file, limits::file_bytes);
  const RequestSource requests = file.empty() ? one_request(std::move(request))
                                              : requests_in(luggage.text, std::move(request));
  requests([&](const TaskRequest& each, const Position& /*position*/) {
    if (!each.spec.upload.empty()) {
      std::int64_t& limit = luggage.uploads[each.spec.upload];
      limit = std::max(limit, each.upload_limit);
    }
  });
  return luggage;
}

}  // namespace jobq::remote
