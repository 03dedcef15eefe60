#include "queue/intake/spawn.hpp"

#include "base/errors.hpp"
#include "queue/intake/entry_request.hpp"
#include "queue/intake/submission.hpp"
#include "queue/intake/values.hpp"

namespace jobq::intake {

std::vector<TaskSpec> read_spawn(std::string_view json, const Origin& parent,
                                 const storage::Storage& storage) {
  // An event is one line, so its entries go by their numbers.
  const auto source = [json](const RequestSink& sink) {
    for_each_entry(json, [&](const JsonValue& entry, const Position& written) {
      const Position position{.entry = written.entry};
      TaskRequest request =
          naming_place([&] { return position.prefix(); }, [&] { return read_request(entry, {}); });
      if (!request.spec.attachment.empty()) {
        throw UsageError(position.prefix() + "a child cannot have an attachment; give an upload");
      }
      if (!request.sweep.items.empty()) {
        throw UsageError(position.prefix() + "a child cannot be a sweep; run 'jq sweep'");
      }
      sink(request, position);
    });
  };
  Submission submission(source, parent, limits::spawn);
  submission.make_uploads(storage, parent);

  std::vector<TaskSpec> children;
  children.reserve(submission.size());
  submission.for_each([&](const TaskSpec& spec, std::size_t) { children.push_back(spec); });
  return children;
}

}  // namespace jobq::intake
