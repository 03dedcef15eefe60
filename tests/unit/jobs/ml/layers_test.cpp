// Each kernel, at each width of vector, against LibTorch's plain operations in double precision.
#include "jobs/ml/models/layers.hpp"

#include <cmath>
#include <functional>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <gtest/gtest.h>

#include "jobs/ml/kernels/elementwise.hpp"
#include "jobs/ml/kernels/perceptron.hpp"
#include "jobs/ml/kernels/simd.hpp"
#include "jobs/ml/models/convolution.hpp"
#include "jobs/ml/optimizer.hpp"

namespace jobq::ml {
namespace {

using Tensors = std::vector<at::Tensor>;
using Layer = std::function<at::Tensor(const Tensors&)>;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

class Layers : public testing::TestWithParam<std::size_t> {
 protected:
  void SetUp() override {
    kernels::usable_lanes() = GetParam();
    at::set_num_threads(2);
    at::manual_seed(1);
  }

  void TearDown() override { kernels::usable_lanes() = kernels::native_lanes(); }
};

INSTANTIATE_TEST_SUITE_P(Lanes, Layers, testing::Values(4, 8, 16),
                         testing::PrintToStringParamName());

/// As a share of the largest element.
double error(const at::Tensor& ours, const at::Tensor& exact) {
  EXPECT_EQ(ours.sizes(), exact.sizes());
  return (ours - exact).abs().max().item<double>() / (exact.abs().max().item<double>() + 1e-30);
}

Tensors leaves(Tensors tensors, at::ScalarType type) {
  for (at::Tensor& tensor : tensors) {
    tensor = tensor.to(type).clone().requires_grad_();
  }
  return tensors;
}

/// Compares the outputs, and the gradients of `inputs`.
void expect_same(const Layer& fused, const Layer& plain, const Tensors& inputs) {
  const Tensors ours = leaves(inputs, at::kFloat);
  const Tensors exact = leaves(inputs, at::kDouble);
  const at::Tensor our_output = fused(ours);
  const at::Tensor exact_output = plain(exact);
  EXPECT_LT(error(our_output, exact_output), 1e-5);

  const at::Tensor gradient = at::dropout(at::randn(our_output.sizes()), 0.25, /*train=*/true);
  our_output.backward(gradient);
  exact_output.backward(gradient.to(at::kDouble));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_LT(error(ours[i].grad(), exact[i].grad()), 1e-5) << "the gradient of input " << i;
  }
}

Tensors cnn_parameters(std::int64_t colours = 1) {
  return {at::randn({32, colours, 3, 3}), at::randn({32}), at::randn({64, 32, 3, 3}) / 16,
          at::randn({64})};
}

Layer fused_cnn(const at::Tensor& images) {
  return [=](const Tensors& p) { return cnn_features(images, p[0], p[1], p[2], p[3]); };
}

Layer plain_cnn(const at::Tensor& images) {
  return [=](const Tensors& p) {
    const at::Tensor hidden = at::conv2d(images.to(p[0].dtype()), p[0], p[1]).relu();
    return at::max_pool2d(at::conv2d(hidden, p[2], p[3]).relu(), 2);
  };
}

TEST_P(Layers, DenseMatchesLinearAtEveryEdgeOfItsBlocks) {
  at::set_num_threads(1);  // With more, it takes large batches for a convolution.
  for (const std::int64_t batch : {1, 10, 17, 67}) {
    for (const auto& [in, out] : {std::pair(1, 1), {3, 15}, {87, 23}, {200, 200}, {784, 200}}) {
      SCOPED_TRACE(testing::Message() << batch << " examples, " << in << " to " << out);
      expect_same([](const Tensors& t) { return dense(t[0], t[1], t[2]); },
                  [](const Tensors& t) { return at::linear(t[0], t[1], t[2]); },
                  {at::randn({batch, in}), at::randn({out, in}), at::randn({out})});
    }
  }
}

TEST_P(Layers, DenseMatchesLinearOnLargeLayersAndOnSequences) {
  const Layer ours = [](const Tensors& t) { return dense(t[0], t[1], t[2]).relu_(); };
  const Layer plain = [](const Tensors& t) { return at::linear(t[0], t[1], t[2]).relu(); };

  expect_same(ours, plain, {at::randn({67, 1100}), at::randn({250, 1100}), at::randn({250})});
  expect_same(ours, plain, {at::randn({5, 9, 20}), at::randn({3, 20}), at::randn({3})});
  expect_same([](const Tensors& t) { return dense(t[0].t(), t[1].t(), std::nullopt); },
              [](const Tensors& t) { return at::linear(t[0].t(), t[1].t()); },
              {at::randn({30, 40}), at::randn({30, 70})});
}

struct ConvolutionCase {
  std::vector<std::int64_t> images, weight, stride, padding, dilation;
  std::int64_t groups = 1;
};

TEST_P(Layers, AConvolutionMatchesWhateverItsShapeAndTheThreads) {
  const std::vector<ConvolutionCase> cases = {
      {{5, 1, 9, 12}, {7, 1, 5, 5}, {1}, {2}, {1}},
      {{4, 3, 15, 14}, {64, 3, 7, 7}, {2}, {3}, {1}},
      {{7, 33, 4, 5}, {119, 33, 3, 3}, {1}, {1}, {1}},
      {{9, 130, 1, 1}, {200, 130, 3, 3}, {1}, {1}, {1}},  // Only the middle tap is ever used.
      {{4, 20, 7, 8}, {17, 20, 1, 1}, {2}, {0}, {1}},     // Most inputs are passed over.
      {{4, 5, 3, 3}, {6, 5, 2, 1}, {1}, {3, 2}, {1}},     // Some outputs see only padding.
      {{4, 6, 17, 13}, {18, 6, 3, 4}, {3, 2}, {1, 4}, {2, 3}},
      {{5, 2, 130, 130}, {3, 2, 3, 3}, {1}, {1}, {1}},  // The images are taken in groups.
      {{4, 6, 5, 5}, {4, 3, 3, 3}, {1}, {1}, {1}, 2}};
  for (const int threads : {1, 2, 4}) {
    at::set_num_threads(threads);
    for (const ConvolutionCase& c : cases) {
      SCOPED_TRACE(testing::PrintToString(c.weight) + " on threads: " + std::to_string(threads));
      expect_same(
          [&](const Tensors& t) {
            return convolve(t[0], t[1], t[2], c.stride, c.padding, c.dilation, c.groups);
          },
          [&](const Tensors& t) {
            return at::conv2d(t[0], t[1], t[2], c.stride, c.padding, c.dilation, c.groups);
          },
          {at::randn(c.images), at::randn(c.weight), at::randn({c.weight[0]})});
    }
  }
}

TEST_P(Layers, AConvolutionThatDoesNotFitIsRefused) {
  const at::Tensor x = at::randn({4, 3, 4, 4});

  EXPECT_THROW(convolve(x, at::randn({5, 2, 3, 3}), std::nullopt), c10::Error);
  EXPECT_THROW(convolve(x, at::randn({5, 3, 3, 3}), at::randn({4})), c10::Error);
  EXPECT_THROW(convolve(x, at::randn({5, 3, 5, 5}), std::nullopt, /*stride=*/2), c10::Error);
  EXPECT_THROW(convolve(x, at::randn({5, 3, 3, 3}), std::nullopt, /*stride=*/0), c10::Error);
}

TEST_P(Layers, DropoutOfChannelsLastImagesMasksAGradientInAnotherLayoutAlike) {
  const at::Tensor x =
      at::ones({2, 3, 4, 5}).contiguous(at::MemoryFormat::ChannelsLast).requires_grad_();

  const at::Tensor y = drop_out(x, 0.5, /*training=*/true);
  y.backward(at::ones({2, 3, 4, 5}));

  EXPECT_TRUE(x.grad().equal(y));
}

TEST_P(Layers, DenseKeepsANanToItsOwnExample) {
  const at::Tensor x = at::randn({10, 20});
  x[3][7] = not_a_number;

  const at::Tensor y = dense(x, at::randn({5, 20}), at::randn({5}));

  EXPECT_TRUE(y[3].isnan().all().item<bool>());
  EXPECT_EQ(y.isnan().sum().item<int>(), 5);
}

/// The weight and the bias of each layer.
Tensors perceptron_parameters(const std::vector<std::int64_t>& widths) {
  Tensors parameters;
  for (std::size_t i = 1; i < widths.size(); ++i) {
    parameters.push_back(at::randn({widths[i], widths[i - 1]}) / std::sqrt(widths[i - 1]));
    parameters.push_back(at::randn({widths[i]}));
  }
  return parameters;
}

kernels::Perceptron perceptron_over(const Tensors& parameters) {
  std::vector<kernels::Perceptron::Parameters> layers;
  for (std::size_t i = 0; i < parameters.size(); i += 2) {
    layers.push_back({.weight = parameters[i].data_ptr<float>(),
                      .bias = parameters[i + 1].data_ptr<float>(),
                      .inputs = static_cast<std::size_t>(parameters[i].size(1)),
                      .outputs = static_cast<std::size_t>(parameters[i].size(0))});
  }
  return kernels::Perceptron(layers);
}

at::Tensor plain_perceptron(at::Tensor x, const Tensors& parameters) {
  for (std::size_t i = 0; i < parameters.size(); i += 2) {
    x = at::linear(i == 0 ? x : x.relu(), parameters[i], parameters[i + 1]);
  }
  return x;
}

std::span<const float> elements(const at::Tensor& tensor) {
  return {tensor.data_ptr<float>(), static_cast<std::size_t>(tensor.numel())};
}

TEST_P(Layers, APerceptronTakesTheStepsThatAutogradDoes) {
  const std::vector<std::vector<std::int64_t>> networks = {
      {5, 2}, {12, 21, 3}, {3, 1, 64, 17}, {784, 200, 200, 10}};
  for (const auto& widths : networks) {
    SCOPED_TRACE(testing::PrintToString(widths));
    const Tensors ours = perceptron_parameters(widths);
    const Tensors start = leaves(ours, at::kDouble);
    const Tensors exact = leaves(ours, at::kDouble);
    kernels::Perceptron perceptron = perceptron_over(ours);

    for (const std::int64_t batch : {10, 1, 67, 7}) {
      const at::Tensor x = at::randn({batch, widths.front()});
      const at::Tensor classes = at::randint(widths.back(), {batch}, at::kLong);
      const at::Tensor logits = plain_perceptron(x.to(at::kDouble), exact);
      const at::Tensor loss = at::cross_entropy_loss(logits, classes);
      loss.backward();
      for (const at::Tensor& parameter : exact) {
        parameter.detach().sub_(std::exchange(parameter.mutable_grad(), {}), 0.25);
      }

      const auto score =
          perceptron.descend(x.data_ptr<float>(), elements(classes.to(at::kFloat)), 0.25);

      EXPECT_NEAR(score.loss / batch, loss.item<double>(), 1e-5);
      EXPECT_EQ(score.correct, logits.argmax(1).eq(classes).sum().item<std::int64_t>());
    }
    perceptron.write_back();

    for (std::size_t i = 0; i < ours.size(); ++i) {
      EXPECT_LT(error(ours[i] - start[i], exact[i] - start[i]), 1e-4) << "parameter " << i;
    }
  }
}

TEST_P(Layers, APerceptronBearsHugeLogitsAndKeepsANan) {
  const Tensors parameters = perceptron_parameters({12, 21, 3});
  kernels::Perceptron perceptron = perceptron_over(parameters);
  const at::Tensor x = at::randn({7, 12}) * 1000;  // It would overflow a plain exp().
  const at::Tensor classes = at::randint(3, {7}, at::kFloat);
  const at::Tensor loss =
      at::cross_entropy_loss(plain_perceptron(x, parameters), classes.to(at::kLong));

  const double sum = perceptron.score(x.data_ptr<float>(), elements(classes)).loss;
  EXPECT_NEAR(sum / 7 / loss.item<double>(), 1, 1e-5);

  x[3][7] = not_a_number;
  EXPECT_TRUE(std::isnan(perceptron.descend(x.data_ptr<float>(), elements(classes), 0.1F).loss));
  perceptron.write_back();
  EXPECT_TRUE(parameters[0].isnan().any().item<bool>());
}

TEST_P(Layers, EveryByteIsNormalizedAsInLibTorch) {
  const at::Tensor bytes = at::arange(259).to(at::kByte);
  const at::Tensor values = at::empty({259});

  kernels::normalize({static_cast<const char*>(bytes.data_ptr()), 259}, 0.1307F, 0.3081F,
                     values.data_ptr<float>());

  EXPECT_LT(error(values, bytes.to(at::kDouble).div(255).sub(0.1307).div(0.3081)), 2e-7);
}

TEST_P(Layers, FirstWeightsAreUniformIndependentAndDecidedByTheSeed) {
  const at::Tensor weights = first_weights({1001, 999}, 0.5);
  const at::Tensor next = first_weights({1001, 999}, 0.5);

  EXPECT_LE(weights.abs().max().item<float>(), 0.5);
  EXPECT_LT(error(weights.histc(10, -0.5, 0.5), at::full({10}, 100'000.0)), 0.015);
  for (const at::Tensor& other : {next, weights.roll(1, 0), weights.roll(1, 1)}) {
    EXPECT_NEAR((weights * other).mean().item<double>(), 0, 0.0004);
  }
  kernels::usable_lanes() = 4;
  at::manual_seed(1);
  EXPECT_TRUE(first_weights({1001, 999}, 0.5).equal(weights));
}

TEST_P(Layers, WeightedSumsAreTakenInDoublePrecision) {
  const at::Tensor terms = at::randn({1003});
  const at::Tensor sums = at::randn({1003}, at::kDouble);
  const at::Tensor expected = sums + terms.to(at::kDouble) * 0.3;

  kernels::add_weighted(elements(terms), 0.3, sums.data_ptr<double>());

  EXPECT_TRUE(sums.equal(expected));
}

TEST_P(Layers, CnnFeaturesMatchOnOddBatchesAndSides) {
  const std::vector<std::vector<std::int64_t>> shapes = {
      {1, 1, 6, 6}, {3, 1, 28, 28}, {7, 1, 7, 11}, {2, 1, 13, 8}, {2, 3, 8, 8}};
  for (const auto& shape : shapes) {
    SCOPED_TRACE(testing::PrintToString(shape));
    const at::Tensor images = at::randn(shape);
    expect_same(fused_cnn(images), plain_cnn(images), cnn_parameters(shape[1]));
  }
}

TEST_P(Layers, CnnFeaturesMatchOnAPlainBackground) {
  const at::Tensor images = at::full({3, 1, 20, 20}, -0.42);
  images.slice(2, 7, 12).slice(3, 8, 11).normal_();

  expect_same(fused_cnn(images), plain_cnn(images), cnn_parameters());
}

TEST_P(Layers, TheFirstOfEqualsWinsThePoolingAndZeroPassesNoGradient) {
  // Small whole numbers add up exactly, so different windows tie, and many sums are just 0.
  const auto whole = [](at::IntArrayRef shape) { return at::randint(-1, 2, shape, at::kFloat); };
  const at::Tensor images = whole({5, 1, 12, 12});

  expect_same(fused_cnn(images), plain_cnn(images),
              {whole({32, 1, 3, 3}), whole({32}), whole({64, 32, 3, 3}), whole({64})});
}

TEST_P(Layers, ANanPixelReachesTheSameFeatures) {
  const at::Tensor images = at::randn({2, 1, 16, 16});
  images[1][0][9][6] = not_a_number;
  const Tensors parameters = leaves(cnn_parameters(), at::kFloat);

  const at::Tensor features = fused_cnn(images)(parameters);
  features.sum().backward();

  EXPECT_TRUE(features.isnan().any().item<bool>());
  EXPECT_TRUE(features.isnan().equal(plain_cnn(images)(parameters).isnan()));
  EXPECT_TRUE(parameters[2].grad().isnan().any().item<bool>());
}

TEST_P(Layers, DropoutDropsItsShareIndependentlyAndTheSameWayBackward) {
  const at::Tensor x = at::ones({101, 9216}).requires_grad_();

  const at::Tensor y = drop_out(x, 0.25, /*training=*/true);
  y.sum().backward();

  const at::Tensor dropped = y.eq(0);
  EXPECT_TRUE((dropped | y.eq(4.0F / 3)).all().item<bool>());
  EXPECT_TRUE(x.grad().equal(y));
  const auto share = [](const at::Tensor& mask) { return mask.mean(at::kDouble).item<double>(); };
  EXPECT_NEAR(share(dropped), 0.25, 0.002);
  EXPECT_NEAR(share(dropped & dropped.roll(1, 0)), 0.0625, 0.001);
  EXPECT_NEAR(share(dropped & dropped.roll(1, 1)), 0.0625, 0.001);
  EXPECT_NEAR(share(dropped & drop_out(x, 0.25, /*training=*/true).eq(0)), 0.0625, 0.001);
}

TEST_P(Layers, DropoutDependsOnTheSeedAndNotOnThreadsOrVectors) {
  const at::Tensor x = at::randn({100'003});
  at::manual_seed(7);
  const at::Tensor first = drop_out(x, 0.5, /*training=*/true);

  at::set_num_threads(1);
  kernels::usable_lanes() = 4;
  at::manual_seed(7);

  EXPECT_TRUE(drop_out(x, 0.5, /*training=*/true).equal(first));
}

TEST_P(Layers, DropoutKeepsTypesAndNansAndHasItsLimits) {
  const at::Tensor x = at::randn({50});

  EXPECT_TRUE(drop_out(x, 0.5, /*training=*/false).equal(x));
  EXPECT_TRUE(drop_out(x, 0, /*training=*/true).equal(x));
  EXPECT_FALSE(drop_out(x, 1, /*training=*/true).any().item<bool>());
  EXPECT_EQ(drop_out(x.to(at::kBFloat16), 0.5, /*training=*/true).scalar_type(), at::kBFloat16);
  EXPECT_TRUE(drop_out(x * not_a_number, 0.5, /*training=*/true).isnan().all().item<bool>());
}

TEST_P(Layers, OtherDevicesGetLibTorchsOperations) {
  const auto elsewhere = [](at::IntArrayRef shape) { return at::empty(shape, at::kMeta); };

  EXPECT_TRUE(dense(elsewhere({2, 3}), elsewhere({4, 3}), elsewhere({4})).is_meta());
  EXPECT_TRUE(drop_out(elsewhere({2, 3}), 0.5, /*training=*/true).is_meta());
}

/// The parameter after some steps. Doubles take LibTorch's operations, which tests/e2e also
/// compares with Python.
at::Tensor after_adadelta(const at::Tensor& gradients, at::ScalarType type) {
  const at::Tensor parameter = at::full({gradients.size(1)}, 0.01, type).requires_grad_();
  Optimizer optimizer({.name = "adadelta", .weight_decay = 0.1}, {{"weight", parameter}});
  for (const at::Tensor& gradient : gradients.unbind()) {
    parameter.mutable_grad() = gradient.to(type).clone();
    optimizer.step(0.7);
  }
  return parameter.detach();
}

TEST_P(Layers, AdadeltaMatchesAndRoundsAlikeOnAnyThreadsAndVectors) {
  const at::Tensor gradients = at::randn({5, 70'001}) * at::logspace(-8, 2, 70'001);

  const at::Tensor ours = after_adadelta(gradients, at::kFloat);

  EXPECT_LT(error(ours, after_adadelta(gradients, at::kDouble)), 1e-6);
  at::set_num_threads(1);
  kernels::usable_lanes() = 4;
  EXPECT_TRUE(after_adadelta(gradients, at::kFloat).equal(ours));
}

TEST_P(Layers, AdadeltasAveragesDecayToZeroAndKeepANan) {
  const at::Tensor parameter = at::zeros({2}).requires_grad_();
  Optimizer optimizer({.name = "adadelta"}, {{"weight", parameter}});
  for (int step = 0; step < 1100; ++step) {
    parameter.mutable_grad() = step == 0 ? at::tensor({1.0F, not_a_number}) : at::zeros({2});
    optimizer.step(1);
  }

  for (const auto& [name, average] : optimizer.state_dict()) {
    EXPECT_EQ(average[0].item<float>(), 0) << name;
    EXPECT_TRUE(std::isnan(average[1].item<float>())) << name;
  }
}

}  // namespace
}  // namespace jobq::ml
