// A job in C++: trains its own model, reports, saves checkpoints, resumes, and stops when asked.

#include <cstdint>
#include <exception>
#include <filesystem>
#include <iostream>
#include <numbers>

#include <jobq/task.hpp>
#include <torch/torch.h>

namespace {

namespace task = jobq::task;

constexpr std::int64_t checkpoint_every = 100;

struct Points {
  torch::Tensor position;  // [n, 2]
  torch::Tensor spiral;    // [n], 0 or 1
};

Points make_spirals(std::int64_t count) {
  const auto spiral = torch::randint(2, {count}, torch::kLong);
  const auto radius = 0.2 + torch::rand({count});
  const auto angle = (3 * radius + spiral) * std::numbers::pi;
  const auto exact = torch::stack({radius * angle.cos(), radius * angle.sin()}, 1);
  return {.position = exact + 0.02 * torch::randn_like(exact), .spiral = spiral};
}

int train() {
  const auto steps = task::param<std::int64_t>("steps", 500);
  const auto width = task::param<std::int64_t>("width", 32);

  torch::manual_seed(0);
  const Points training = make_spirals(512);
  const Points test = make_spirals(512);
  torch::nn::Sequential model(torch::nn::Linear(2, width), torch::nn::ReLU(),
                              torch::nn::Linear(width, width), torch::nn::ReLU(),
                              torch::nn::Linear(width, 2));
  torch::optim::Adam optimizer(model->parameters(), task::param("lr", 0.01));

  std::int64_t step = 0;
  const auto save = [&](const std::filesystem::path& folder) {
    torch::save(model, folder / "network.pt");
    torch::save(optimizer, folder / "optimizer.pt");
    torch::save(torch::tensor(step), folder / "step.pt");
  };
  if (const auto folder = task::last_checkpoint()) {
    torch::Tensor saved_step;
    torch::load(model, *folder / "network.pt");
    torch::load(optimizer, *folder / "optimizer.pt");
    torch::load(saved_step, *folder / "step.pt");
    step = saved_step.item<std::int64_t>();
  }

  task::catch_stop();
  while (step < steps) {
    optimizer.zero_grad();
    const auto loss = torch::cross_entropy_loss(model->forward(training.position), training.spiral);
    loss.backward();
    optimizer.step();
    ++step;

    const bool stopping = task::stop_requested();
    if (stopping || step % checkpoint_every == 0 || step == steps) {
      task::checkpoint_with(save, step, {{"loss", loss.item<double>()}});
      task::progress(static_cast<double>(step) / static_cast<double>(steps));
    }
    if (stopping) {
      return task::stop_exit_code();
    }
  }

  const auto right = model->forward(test.position).argmax(1).eq(test.spiral);
  const auto accuracy = right.to(torch::kDouble).mean().item<double>();
  std::cout << "accuracy " << accuracy << '\n';
  task::result({{"accuracy", accuracy}});
  return 0;
}

}  // namespace

int main() {
  try {
    return train();
  } catch (const std::exception& error) {
    std::cerr << "spirals: " << error.what() << '\n';
    return 1;
  }
}
