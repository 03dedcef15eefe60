#include "queue/cli/dispatch.hpp"
#include "queue/command_line/program.hpp"

int main(int argc, char** argv) {
  return jobq::run_program(argc, argv, jobq::dispatch);
}
