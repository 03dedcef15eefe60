#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace jobq::ml {

struct ResNetLayout {
  const char* name;
  bool has_bottlenecks;
  std::array<int, 4> depths;  ///< The blocks in each stage.
};

inline constexpr std::array<ResNetLayout, 4> resnet_layouts = {
    {{"resnet18", false, {2, 2, 2, 2}},
     {"resnet34", false, {3, 4, 6, 3}},
     {"resnet50", true, {3, 4, 6, 3}},
     {"resnet101", true, {3, 4, 23, 3}}}};

/// Null unless `model` names a built-in ResNet.
inline const ResNetLayout* find_resnet(std::string_view model) {
  const auto* const layout = std::ranges::find(resnet_layouts, model, &ResNetLayout::name);
  return layout == resnet_layouts.end() ? nullptr : layout;
}

}  // namespace jobq::ml
