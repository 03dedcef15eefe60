#include "workers/probe/tool/findings.hpp"

#include <format>

namespace jobq::workers {

void Findings::add(const std::string& process, const std::string& cause) {
  processes_by_cause_[cause].insert(process);
}

void Findings::add(const std::string& remark) {
  processes_by_cause_.try_emplace(remark);
}

std::string Findings::text() const {
  std::string text;
  for (const auto& [cause, processes] : processes_by_cause_) {
    if (processes.size() > 1) {
      text += std::format("{} and {} more: ", *processes.begin(), processes.size() - 1);
    } else if (!processes.empty()) {
      text += *processes.begin() + ": ";
    }
    text += cause + '\n';
  }
  return text;
}

}  // namespace jobq::workers
