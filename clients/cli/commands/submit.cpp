#include "clients/cli/submit.hpp"

#include <algorithm>

#include "base/terminal/console.hpp"
#include "clients/cli/command_table.hpp"
#include "clients/cli/enqueue_options.hpp"
#include "clients/cli/remote/caller.hpp"
#include "clients/cli/workflow_plan.hpp"
#include "queue/intake/entry_request.hpp"
#include "queue/intake/text_file.hpp"
#include "queue/intake/values.hpp"

namespace jobq::cli {
namespace {

/// Refuses now what the queue would refuse when the step is spawned, such as a misspelt job.
/// Returns what the workflow and its steps need.
std::vector<Needs> check_steps(const WorkflowPlan& plan, const Needs& of_workflow,
                               const Origin& origin) {
  std::vector<Needs> all = {of_workflow};
  for (const WorkflowPlan::Step& step : plan.steps) {
    const Needs needs = intake::naming_place(
        [&] { return step.place; },
        [&] {
          intake::TaskRequest request;
          request.spec.needs.pool = of_workflow.pool;
          request.spec.needs.labels = of_workflow.labels;
          return intake::Submission(intake::one_request(intake::read_request(step.entry, request)),
                                    origin)
              .needs()
              .at(0);
        });
    if (std::ranges::find(all, needs) == all.end()) {
      all.push_back(needs);
    }
  }
  return all;
}

int run_submit(const Arguments& arguments, Context& context) {
  const intake::TaskRequest options = read_workflow_request(arguments);
  const std::string& file = arguments.operands[0];
  const WorkflowPlan plan = plan_workflow(
      context.caller() ? context.caller()->text : intake::read_text_file(file, workflow_file_bytes),
      arguments);
  const Origin origin = origin_of(context);
  intake::Submission submission = intake::naming_place(
      [&] { return file + ": "; },
      [&] {
        intake::TaskRequest request = intake::read_request(plan.entry, options);
        for (const auto& [key, value] : options.spec.tags) {
          request.spec.tags[key] = value;
        }
        return make_submission(intake::one_request(std::move(request)), origin, context);
      });
  const std::vector<Needs> needs = check_steps(plan, submission.needs().at(0), origin);

  if (arguments.has("dry-run")) {
    print(plan.graph);
  } else {
    print_added(submit(submission, origin, context));
  }
  if (plan.names_images) {
    note(
        "'image' is not pulled: steps run on the worker's host, unless it has --container-command");
  }
  if (!arguments.has("dry-run") && is_terminal(Stream::err)) {
    warn_of_misfits(needs, context);
  }
  return 0;
}

Options submit_options() {
  Options options = {
      {.name = "param",
       .value = "KEY=VALUE",
       .help = "a parameter of the workflow",
       .letter = 'p',
       .repeats = true},
      {.name = "volume",
       .value = "NAME",
       .help = "back the claim of this name with the worker's volume of that name, which lasts",
       .repeats = true},
      {"entrypoint", "TEMPLATE", "start at another template"},
      {"dry-run", "", "check the file, print its graph, and add nothing"}};
  for (const char* name : {"name", "group", "tag", "key", "after", "after-any", "after-failure",
                           "after-group", "priority", "delay", "hold", "deadline", "pool", "label",
                           "env", "cwd", "upload", "upload-limit"}) {
    options.push_back(command_line_option(*intake::find_task_option(name)));
  }
  return options;
}

}  // namespace

Command submit_command() {
  return {
      {.name = "submit",
       .summary = "add a workflow from an Argo or Onepanel file, and print its id",
       .details = "The id stands for the whole workflow: wait for it, cancel it, or retry it from "
                  "its failed step. Its steps are tasks with the tag workflow=ID. The file is "
                  "read now, so later edits do not reach it; - is stdin.",
       .operands = {.usage = "FILE", .least = 1, .most = 1},
       .options = submit_options(),
       .examples = {{"jq submit train.yaml -p epochs=2", "Run a pipeline"},
                    {"jq submit train.yaml --dry-run", "See its graph"},
                    {"jq list --tag workflow=7", "See the steps of workflow 7"}}},
      run_submit};
}

}  // namespace jobq::cli
