#include "jobs/workflow/step/remote/remote.hpp"

#include "base/text.hpp"
#include "jobs/workflow/step/remote/archives.hpp"
#include "jobs/workflow/step/remote/servers.hpp"

namespace jobq::step {
namespace {

std::string archive_in(const JsonValue& remote) {
  const JsonValue* archive = remote.find("archive");
  return archive && !archive->items.empty() ? archive->items.front().key : "";
}

/// Gives `work` an empty `scratch`, and says in an error what was being done.
auto doing(const std::string& what, const fs::path& scratch, const auto& work) {
  try {
    remove_tree(scratch);
    fs::create_directories(scratch);
    return work();
  } catch (const std::runtime_error& error) {
    throw StepError("cannot " + what + ": " + error.what());
  }
}

}  // namespace

std::optional<fs::path> fetch_remote(const InputArtifact& input, const fs::path& scratch) {
  return doing("fetch the input " + quote(input.name), scratch, [&]() -> std::optional<fs::path> {
    const JsonValue remote = parse_json(input.remote);
    fs::path fetched = scratch / "fetched";
    if (const Location git(remote, "git"); git) {
      clone_repository(git, fetched);
      return fetched;
    }
    const Location http(remote, "http");
    const Location s3(remote, "s3");
    if (http ? download(http, fetched) : copy_from_s3(s3, fetched)) {
      return unpack(fetched, input.archive.empty() ? archive_in(remote) : input.archive);
    }
    if (!input.optional) {
      throw StepError((http ? "the server has nothing at its 'url'"
                            : "there is nothing at the key " + quote(s3.text("key"))) +
                      "; if there need not be, mark it optional");
    }
    return std::nullopt;
  });
}

void check_destination(const OutputArtifact& output, const fs::path& scratch) {
  doing("send the output " + quote(output.name), scratch,
        [&] { check_s3({parse_json(output.remote), "s3"}); });
}

void send_remote(const OutputArtifact& output, const fs::path& stored, const fs::path& scratch) {
  doing("send the output " + quote(output.name) + ", which is kept in " + stored.string(), scratch,
        [&] {
          const JsonValue remote = parse_json(output.remote);
          const Location s3(remote, "s3");
          // Argo packs by default and Onepanel does not, so the key's name decides.
          const std::string key = s3.text("key");
          const std::string archive = archive_in(remote);
          const bool packs = archive.empty() ? key.ends_with(".tgz") || key.ends_with(".tar.gz")
                                             : archive == "tar";
          if (packs) {
            pack(stored, scratch / "packed");
          }
          copy_to_s3(packs ? scratch / "packed" : stored, s3);
        });
}

}  // namespace jobq::step
