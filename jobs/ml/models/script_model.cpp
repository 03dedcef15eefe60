#include "jobs/ml/models/script_model.hpp"

#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>

#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/models/convolution.hpp"
#include "jobs/ml/models/script_layers.hpp"

namespace jobq::ml {
namespace {

template <typename List>
NamedTensors named(const List& items) {
  NamedTensors tensors;
  for (const auto& item : items) {
    tensors.emplace(item.name, item.value);
  }
  return tensors;
}

class ScriptModel : public Model {
 public:
  // Module::to would leave behind the tensors that are neither parameters nor buffers.
  ScriptModel(const std::string& file, at::Device device)
      : module_(torch::jit::load(file, device)) {
    // The optimiser rewrites a graph after a few runs, which would change the rounding and the
    // random draws at a different step in a resumed run. The setting is this thread's.
    torch::jit::setGraphExecutorOptimize(false);
    const auto method = module_.find_method("forward");
    if (device.is_cpu() && method && use_own_layers(method->graph())) {
      lay_out_for_convolutions(named(module_.named_parameters()));
    }
  }

  at::Tensor forward(const at::Tensor& inputs) override {
    const c10::IValue output = module_.forward({inputs});
    if (!output.isTensor()) {
      throw Error("the model's forward must return one tensor, not a ", output.tagKind());
    }
    return output.toTensor();
  }

  void set_training(bool training) override { module_.train(training); }
  NamedTensors parameters() const override { return named(module_.named_parameters()); }
  NamedTensors buffers() const override { return named(module_.named_buffers()); }

 private:
  torch::jit::Module module_;
};

}  // namespace

std::unique_ptr<Model> load_script_model(const std::string& file, at::Device device) {
  try {
    return std::make_unique<ScriptModel>(file, device);
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error& error) {
    throw Error(file, " is not a TorchScript file (", quote(error.msg()),
                "); make one with torch.jit.script(model).save(path), or give weights as the ",
                "parameter 'init' or 'checkpoint'");
  }
}

}  // namespace jobq::ml
