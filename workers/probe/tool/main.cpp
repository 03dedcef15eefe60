// jq-probe reads the stacks of a run's processes, for the worker that starts it. The answer goes to
// stdout, and what is missing from it to stderr.

#include <exception>
#include <iostream>
#include <string>

#include "queue/model/probe.hpp"
#include "workers/host/kernel_text.hpp"
#include "workers/probe/tool/flame.hpp"
#include "workers/probe/tool/stack.hpp"

int main(int argc, char** argv) {
  using namespace jobq;
  using namespace jobq::workers;
  const auto kind = argc == 4 ? from_name<ProbeKind>(argv[1]) : std::nullopt;
  const auto pid = kind ? leading_number(argv[2]) : std::nullopt;
  const auto duration = kind ? leading_number(argv[3]) : std::nullopt;
  if (!pid || !duration) {
    std::cerr << "jq-probe is started by jq-worker; see 'jq stack --help'\n";
    return 2;
  }
  try {
    Findings findings;
    const int first = static_cast<int>(*pid);
    std::cout << (kind == ProbeKind::stack ? describe_stacks(first, findings)
                                           : record_flame(first, Millis(*duration), findings));
    std::cerr << findings.text();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
