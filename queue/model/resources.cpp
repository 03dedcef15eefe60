#include "queue/model/resources.hpp"

#include <algorithm>
#include <cctype>

namespace jobq {
namespace {

std::vector<std::string> lowercase_words(std::string_view text) {
  std::vector<std::string> words(1);
  for (const unsigned char letter : text) {
    if (std::isalnum(letter) != 0) {
      words.back() += static_cast<char>(std::tolower(letter));
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

}  // namespace

bool gpu_type_matches(std::string_view type, std::string_view model) {
  if (type.empty()) {
    return true;
  }
  std::string wanted;
  for (const std::string& word : lowercase_words(type)) {
    wanted += word;
  }
  const std::vector<std::string> words = lowercase_words(model);
  for (auto first = words.begin(); first != words.end(); ++first) {
    std::string run;
    for (auto word = first; word != words.end() && run.size() < wanted.size(); ++word) {
      run += *word;
    }
    if (!run.empty() && run == wanted) {
      return true;
    }
  }
  return false;
}

bool suits(const Gpu& gpu, const Needs& needs) {
  return gpu_type_matches(needs.gpu_type, gpu.model) && !gpu.unfit_for.contains(needs.job);
}

std::optional<Resource> first_shortfall(const Needs& needs, const Capacity& capacity) {
  if (needs.is_light() ? !capacity.takes_light_tasks : needs.pool != capacity.pool) {
    return Resource::pool;
  }
  if (!std::ranges::includes(capacity.labels, needs.labels)) {
    return Resource::label;
  }
  if (!std::ranges::includes(capacity.volumes, needs.volumes)) {
    return Resource::volume;
  }
  const auto matching =
      std::ranges::count_if(capacity.gpus, [&](const Gpu& gpu) { return suits(gpu, needs); });
  if (matching < needs.devices()) {
    return matching == 0 && !capacity.gpus.empty() ? Resource::gpu_type : Resource::gpus;
  }
  if (needs.cpus > capacity.cpus) {
    return Resource::cpus;
  }
  if (needs.memory > capacity.memory) {
    return Resource::memory;
  }
  return std::nullopt;
}

}  // namespace jobq
