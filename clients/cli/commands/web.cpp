#include "clients/cli/command_table.hpp"

namespace jobq::cli {

Command web_command() {
  return {
      .syntax = {.name = "web",
                 .summary = "serve a dashboard for your browser",
                 .details = "It prints its address, which holds a token. Every page needs it, "
                            "but /metrics gives Prometheus the counts without it.",
                 .options = {{"port", "P", "0 is any (default: the first free one from 8750 on)"},
                             {"bind", "ADDRESS", "where to listen (default: 127.0.0.1)"},
                             {.name = "allow-host",
                              .value = "NAME",
                              .help = "a further name by which browsers reach it",
                              .repeats = true}},
                 .examples = {{"jq web", ""},
                              {"ssh -t -L 8750:127.0.0.1:8750 gpu1 jobq web --port 8750",
                               "For a queue on another host"}}}};
}

}  // namespace jobq::cli
