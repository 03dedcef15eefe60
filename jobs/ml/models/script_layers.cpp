#include "jobs/ml/models/script_layers.hpp"

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <map>
#include <string_view>
#include <vector>

#include <ATen/ops/convolution.h>
#include <torch/csrc/jit/ir/alias_analysis.h>
#include <torch/csrc/jit/passes/constant_propagation.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/library.h>

#include "jobs/ml/models/convolution.hpp"
#include "jobs/ml/models/layers.hpp"

namespace jobq::ml {
namespace {

namespace jit = torch::jit;
using Nodes = std::vector<jit::Node*>;

/// What torch.jit.trace records for every kind of convolution.
at::Tensor traced_convolution(const at::Tensor& x, const at::Tensor& weight,
                              const std::optional<at::Tensor>& bias, at::IntArrayRef stride,
                              at::IntArrayRef padding, at::IntArrayRef dilation, bool transposed,
                              at::IntArrayRef output_padding, std::int64_t groups,
                              bool /*benchmark*/, bool /*deterministic*/, bool /*cudnn*/,
                              bool /*tf32*/) {
  if (!transposed && weight.dim() == 4) {
    return convolve(x, weight, bias, stride, padding, dilation, groups);
  }
  return at::convolution(x, weight, bias, stride, padding, dilation, transposed, output_padding,
                         groups);
}

torch::Library define_layers() {
  torch::Library library(torch::Library::DEF, "jobq", std::nullopt, __FILE__, __LINE__);
  library.def("conv2d", convolve);
  library.def("_convolution", traced_convolution);
  library.def("linear", dense);
  library.def("dropout", drop_out);
  return library;
}

Nodes nodes_in(jit::Block& block) {
  Nodes nodes;
  for (jit::Node* const node : block.nodes()) {
    nodes.push_back(node);
    for (jit::Block* const inner : node->blocks()) {
      std::ranges::copy(nodes_in(*inner), std::back_inserter(nodes));
    }
  }
  return nodes;
}

bool is_any_of(const jit::Node& node, std::initializer_list<std::string_view> kinds) {
  return std::ranges::count(kinds, node.kind().toQualString()) > 0;
}

bool is_overload(const jit::Node& node, std::string_view name) {
  return node.maybeSchema() != nullptr && node.schema().overload_name() == name;
}

bool is_in_loop(const jit::Node& node) {
  const jit::Node* const owner = node.owningBlock()->owningNode();
  return owner != nullptr && (owner->kind() == c10::prim::Loop || is_in_loop(*owner));
}

/// Whether it looks at strides, hides code, or needs second derivatives, which our layers lack.
bool rules_out_own_layers(const jit::Node& node) {
  return is_any_of(node, {"aten::as_strided", "aten::as_strided_", "aten::stride",
                          "aten::is_contiguous", "aten::set_", "aten::resize_", "aten::resize_as_",
                          "aten::view_as_complex", "prim::CallMethod", "prim::CallFunction",
                          "prim::fork", "prim::awaitable", "aten::grad", "aten::backward"}) ||
         (is_any_of(node, {"aten::view"}) && !is_overload(node, ""));
}

/// In another layout such an operation gives a copy in place of a view, or the reverse. That shows
/// only if one of the two is then changed in place.
bool relies_on_sharing(jit::Node* node, const Nodes& all, const jit::AliasDb& aliases) {
  return is_any_of(*node, {"aten::view", "aten::view_as", "aten::reshape", "aten::reshape_as",
                           "aten::flatten", "aten::ravel", "aten::contiguous", "aten::to"}) &&
         std::ranges::any_of(all, [&](jit::Node* other) {
           return other->blocks().empty() && (other->isAfter(node) || is_in_loop(*node)) &&
                  aliases.writesToAlias(other, {node->output()});
         });
}

/// That gives the same values and gradients, and ReLU a fraction of the work.
void pool_before_relu(jit::Node& pool) {
  jit::Node& relu = *pool.input(0)->node();
  if (!is_any_of(relu, {"aten::relu", "aten::relu_"}) || relu.owningBlock() != pool.owningBlock()) {
    return;
  }
  jit::Value* const input = relu.input();
  const bool is_new =
      is_any_of(*input->node(), {"aten::conv2d", "aten::_convolution", "aten::batch_norm"});
  if (is_new && input->node()->owningBlock() == pool.owningBlock() && input->uses().size() == 1 &&
      relu.output()->uses().size() == 1) {
    pool.replaceInput(0, input);
    relu.moveAfter(&pool);
    pool.output()->replaceAllUsesWith(relu.output());
    relu.replaceInput(0, pool.output());
  }
}

/// Null if it stays. A channels-last tensor has no view of another shape.
const char* replacement_for(const jit::Node& node) {
  static const std::map<std::string_view, const char*> replacements = {
      {"aten::conv2d", "jobq::conv2d"}, {"aten::_convolution", "jobq::_convolution"},
      {"aten::linear", "jobq::linear"}, {"aten::dropout", "jobq::dropout"},
      {"aten::view", "aten::reshape"},  {"aten::view_as", "aten::reshape_as"}};
  const auto found = replacements.find(node.kind().toQualString());
  return found != replacements.end() && is_overload(node, "") ? found->second : nullptr;
}

}  // namespace

bool use_own_layers(std::shared_ptr<jit::Graph> graph) {
  static const torch::Library layers = define_layers();
  for (Nodes before; nodes_in(*graph->block()) != before;) {
    before = nodes_in(*graph->block());
    jit::Inline(*graph);  // With the optimiser off, it opens one level of calls.
  }
  jit::ConstantPropagationImmutableTypes(graph);  // Drops the branches for `inplace=True`.

  const Nodes nodes = nodes_in(*graph->block());
  if (std::ranges::any_of(nodes, [](jit::Node* node) { return rules_out_own_layers(*node); })) {
    return false;
  }
  const jit::AliasDb aliases(graph);
  if (std::ranges::any_of(nodes,
                          [&](jit::Node* n) { return relies_on_sharing(n, nodes, aliases); })) {
    return false;
  }
  for (jit::Node* const node : nodes) {
    if (node->kind() == c10::aten::max_pool2d) {
      pool_before_relu(*node);
    }
  }
  for (jit::Node* const node : nodes) {
    if (const char* const name = replacement_for(*node)) {
      node->replaceWithNewSymbol(c10::Symbol::fromQualString(name));
      node->destroy();
    }
  }
  return true;
}

}  // namespace jobq::ml
