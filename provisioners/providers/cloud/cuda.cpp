#include "provisioners/providers/cloud/cuda.hpp"

#include <format>
#include <regex>

namespace jobq::provisioners {
namespace {

/// That of the default images.
constexpr const char* usual_version = "12.8";

constexpr int volta = 700;
constexpr int turing = 750;
constexpr int ada = 890;
constexpr int hopper = 900;
constexpr int any_capability = 9999;

/// As in "cuda12.4", "cuda:12.4.1", "cuda-12.4" and "cu124".
std::string version_in_name(const std::string& image) {
  constexpr std::size_t longest_name = 512;
  static const std::regex pattern(R"((?:cuda[-_:]?|\bcu)(1\d)\.?(\d))");
  std::smatch found;
  if (image.size() > longest_name || !std::regex_search(image, found, pattern)) {
    return usual_version;
  }
  return std::format("{}.{}", found.str(1), found.str(2));
}

}  // namespace

CudaNeeds cuda_needs(const Rental& rental, bool names_gpu) {
  CudaNeeds needs{.version = rental.cuda.empty() ? version_in_name(rental.image) : rental.cuda,
                  .most_capability = any_capability};
  if (names_gpu && !rental.image.empty()) {
    return needs;
  }
  // All versions have the form NN.N, so they compare as text.
  needs.least_capability = needs.version >= "13.0" ? turing : volta;
  if (needs.version < "11.0") {
    needs.most_capability = turing;
  } else if (needs.version < "11.8") {
    needs.most_capability = ada;
  } else if (needs.version < "12.8") {
    needs.most_capability = hopper;
  }
  return needs;
}

}  // namespace jobq::provisioners
