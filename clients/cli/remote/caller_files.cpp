#include "clients/cli/remote/caller_files.hpp"

#include <algorithm>

#include "clients/cli/enqueue_options.hpp"
#include "clients/cli/workflow_plan.hpp"
#include "queue/intake/submission.hpp"
#include "queue/intake/text_file.hpp"

namespace jobq::cli::remote {

CallerFiles CallerFiles::of(const std::string& command, const Arguments& arguments) {
  const bool is_workflow = command == "submit";
  intake::TaskRequest request =
      is_workflow ? read_workflow_request(arguments) : read_task_request(arguments);
  const std::string file = arguments.text("from");
  CallerFiles files;
  if (is_workflow) {
    files.text = intake::read_text_file(arguments.operands.at(0), workflow_file_bytes);
  } else if (!file.empty()) {
    files.text = intake::read_text_file(file, intake::limits::file_bytes);
  }
  const intake::RequestSource requests = file.empty()
                                             ? intake::one_request(std::move(request))
                                             : intake::requests_in(files.text, std::move(request));
  requests([&](const intake::TaskRequest& each, const intake::Position& /*position*/) {
    for (const auto& [folder, limit] : intake::folders_to_snapshot(each)) {
      files.uploads[folder] = std::max(files.uploads[folder], limit);
    }
  });
  return files;
}

}  // namespace jobq::cli::remote
