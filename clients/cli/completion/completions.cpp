#include "clients/cli/completion/completions.hpp"

#include "base/command_line/parse.hpp"
#include "base/terminal/text.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/dispatch.hpp"
#include "clients/display/task_summary.hpp"
#include "queue/store/pools/pools.hpp"
#include "queue/store/read/workers.hpp"

namespace jobq::cli {
namespace {

Completions plain(const std::vector<std::string>& texts) {
  Completions completions;
  for (const std::string& text : texts) {
    completions.words.push_back({.text = text});
  }
  return completions;
}

Completions commands() {
  Completions completions;
  for (const Command& command : all_commands()) {
    completions.words.push_back({command.syntax.name, command.syntax.summary});
  }
  return completions;
}

Completions options(const Options& offered) {
  Completions completions;
  for (const Option& option : offered + Options{help_option()}) {
    completions.words.push_back({"--" + option.name, option.help});
  }
  return completions;
}

Completions from_store(store::Store& store, std::string_view kind) {
  if (kind == "GROUP") {
    return plain(store::group_names(store));
  }
  Completions completions;
  if (kind == "POOL") {
    for (const store::PoolRecord& pool : store::read_pools(store.database())) {
      completions.words.push_back({pool.spec.name, pool.spec.provider});
    }
    return completions;
  }
  if (kind == "WORKER") {
    for (const store::WorkerRecord& worker : store::running_workers(store)) {
      completions.words.push_back({std::to_string(worker.id), worker.name});
    }
    return completions;
  }
  for (const store::ViewRow& task : store::read_tasks(store, store::sample_tasks(store, {}, 100))) {
    completions.words.push_back(
        {task.text("id"), task.text("state") + ": " + display::name_or_program(task)});
  }
  return completions;
}

class Completer {
 public:
  Completer(std::span<const std::string> words, const Environment& environment)
      : before_(words.first(words.size() - 1)), typed_(words.back()), environment_(environment) {}

  [[nodiscard]] Completions candidates() const {
    const std::size_t position = count_leading_options(before_);
    if (position == before_.size()) {
      if (!before_.empty() && before_.back() == "--queue") {
        return {.kind = "files"};
      }
      return typed_.starts_with('-') ? options({queue_option()}) : commands();
    }
    const Command* command = find_command(before_[position]);
    if (const Syntax* action = command && position + 1 < before_.size()
                                   ? find_action(*command, before_[position + 1])
                                   : nullptr) {
      return within(*action, before_.subspan(position + 2));
    }
    // Otherwise it is a call of the JSON jq, which reads files.
    return command ? within(command->syntax, before_.subspan(position + 1))
                   : Completions{.kind = "files"};
  }

 private:
  [[nodiscard]] Completions within(const Syntax& syntax, std::span<const std::string> words) const {
    const SplitWords split = split_words(syntax, words);
    if (split.have_options_ended) {
      return {.kind = "files"};
    }
    if (split.lacks_value) {
      return values(split.lacks_value->value, split.lacks_value->suggestions);
    }
    if (typed_.starts_with('-')) {
      return options(syntax.options);
    }
    if (syntax.operands.are_command) {
      return {.kind = "files"};
    }
    return syntax.name == "help" ? commands()
                                 : values(syntax.operands.usage, syntax.operands.suggestions);
  }

  /// `usage` is as help has it: "DIR", "[ID...]".
  [[nodiscard]] Completions values(std::string_view usage,
                                   const std::vector<std::string>& suggestions) const {
    usage.remove_prefix(usage.starts_with('[') ? 1 : 0);
    const std::string_view kind = usage.substr(0, usage.find_first_of(" ,.[]"));
    if (kind == "FILE" || kind == "PATH" || kind == "DIR") {
      return {.kind = kind == "DIR" ? "folders" : "files"};
    }
    if (kind != "ID" && kind != "GROUP" && kind != "WORKER" && kind != "POOL") {
      return plain(suggestions);
    }
    try {
      const storage::QueuePaths paths =
          storage::QueuePaths::choose(queue_among(before_), environment_);
      if (!fs::exists(paths.database())) {
        return {};
      }
      store::Store store(paths, store::Patience{.limit = Millis(200)});
      return from_store(store, kind);
    } catch (const std::runtime_error&) {
      return {};  // The command itself will say what is wrong.
    }
  }

  std::span<const std::string> before_;
  std::string_view typed_;
  const Environment& environment_;
};

}  // namespace

Completions complete(std::span<const std::string> words, const Environment& environment) {
  Completions completions = Completer(words, environment).candidates();
  std::erase_if(completions.words, [&](const Completions::Word& word) {
    return !word.text.starts_with(words.back()) || printable(word.text) != word.text;
  });
  return completions;
}

}  // namespace jobq::cli
