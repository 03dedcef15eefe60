#include "jobs/ml/ranks/group.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include <ATen/Context.h>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "jobs/ml/error.hpp"
#include "jobs/ml/ranks/nccl.hpp"
#include "jobs/ml/ranks/rendezvous.hpp"

namespace jobq::ml {
namespace {

using Tensors = std::vector<at::Tensor>;

/// A rank that has lost another outlives it by this much, so that the first failure that the queue
/// hears of is the cause.
constexpr std::chrono::seconds lingering(2);

c10::intrusive_ptr<c10d::Backend> make_gloo(const Rendezvous& rendezvous,
                                            const Membership& membership,
                                            std::chrono::seconds timeout) {
  using Gloo = c10d::ProcessGroupGloo;
  const auto options = Gloo::Options::create(timeout);
  const std::string interfaces = value_of(current_environment(), "GLOO_SOCKET_IFNAME");
  for (const std::string& name : nonempty_parts(interfaces, ',')) {
    options->devices.push_back(Gloo::createDeviceForInterface(name));
  }
  if (options->devices.empty()) {
    // Gloo's default is the address of the host's name, which is often loopback.
    options->devices.push_back(Gloo::createDeviceForHostname(rendezvous.own_address));
  }
  return c10::make_intrusive<Gloo>(rendezvous.store, membership.rank, membership.size, options);
}

/// The cause in a message of Gloo's or c10d's, without the place in their source and their advice.
std::string cause_of(const std::exception& error) {
  std::string_view text = error.what();
  if (text.starts_with('[')) {
    text.remove_prefix(text.find(']') + 1);
  }
  return first_line(trim(text.substr(0, text.find(". This is"))));
}

/// The queue knows the words "another rank is gone", and looks for the cause in that rank.
Error lost_contact(const std::exception& error) {
  const std::string cause = cause_of(error);
  if (cause.starts_with("Timed out") || cause.find("operation timeout") != std::string::npos) {
    return Error("another rank has not answered (", cause,
                 "); see the other ranks' logs, or raise the parameter 'rank_timeout'");
  }
  return Error("another rank is gone (", cause, "); see the other ranks' logs");
}

}  // namespace

class Group::Backends {
 public:
  Backends(const Membership& membership, std::chrono::seconds timeout) : timeout_(timeout) {
    try {
      const Rendezvous rendezvous = meet(membership, timeout);
      store_ = rendezvous.store;
      gloo_ = make_gloo(rendezvous, membership, timeout);
    } catch (const Error&) {
      throw;
    } catch (const std::exception& error) {
      throw Error("cannot connect the ranks (", cause_of(error),
                  "); see the other ranks' logs, and check for a firewall");
    }
  }

  void add_nccl(const Membership& membership) {
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): all ranks have voted for it.
    nccl_ = make_nccl(store_, membership, timeout_);
  }

  /// Runs `collective` in place on `tensor`. Only one is ever under way, so a failure leaves no
  /// thread waiting.
  void run(const at::Tensor& tensor, const auto& collective) {
    const bool direct = nccl_ && tensor.is_cuda();
    Tensors staged = {direct ? tensor : tensor.cpu()};
    try {
      collective(direct ? *nccl_ : *gloo_, staged)->wait();
    } catch (const std::exception& error) {
      gloo_.reset();  // That tells the ranks that are waiting for this one.
      std::this_thread::sleep_for(lingering);
      throw lost_contact(error);
    }
    tensor.copy_(staged[0]);  // Nothing to do unless it was staged.
  }

  void leave() {
    if (nccl_) {
      nccl_->shutdown();
    }
    try {
      gloo_->barrier()->wait();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): one that has left is done.
    }
  }

 private:
  std::chrono::seconds timeout_;
  c10::intrusive_ptr<c10d::Store> store_;
  c10::intrusive_ptr<c10d::Backend> gloo_;
  c10::intrusive_ptr<c10d::Backend> nccl_;
};

Group::Group(const Membership& membership, std::chrono::seconds timeout)
    : membership_(membership),
      backends_(size() > 1 ? std::make_unique<Backends>(membership, timeout) : nullptr) {}

Group::~Group() = default;

std::string Group::choose_backend(at::Device device) {
  // NCCL refuses two ranks on one GPU.
  const bool is_able = device.is_cuda() && &make_nccl != nullptr && is_nccl_as_compiled() &&
                       std::cmp_greater_equal(at::getNumGPUs(), membership_.local_size);
  const std::vector<std::string> votes = gather(is_able ? "NCCL" : "Gloo");
  if (!backends_ || std::ranges::count(votes, "NCCL") < size()) {
    return "Gloo";
  }
  backends_->add_nccl(membership_);
  return "NCCL";
}

void Group::sum(const at::Tensor& tensor) {
  if (backends_) {
    backends_->run(tensor, [](c10d::Backend& by, Tensors& staged) { return by.allreduce(staged); });
  }
}

void Group::broadcast(const NamedTensors& tensors) {
  if (!backends_ || tensors.empty()) {
    return;
  }
  const c10::NoGradGuard no_grad;
  const at::Device device = tensors.begin()->second.device();
  Tensors pieces;
  for (const auto& [name, tensor] : tensors) {
    pieces.push_back(tensor.to(device).contiguous().view(-1).view(at::kByte));
  }
  const at::Tensor bytes = at::cat(pieces);
  backends_->run(bytes, [](c10d::Backend& by, Tensors& staged) { return by.broadcast(staged); });
  if (leads()) {
    return;
  }
  std::int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const std::int64_t length = tensor.numel() * tensor.element_size();
    const at::Tensor aligned = bytes.narrow(0, offset, length).clone();
    tensor.copy_(aligned.view(tensor.scalar_type()).view(tensor.sizes()));
    offset += length;
  }
}

std::vector<std::string> Group::gather(const std::string& text) {
  // Each fills in its own row of a table of zeros.
  const at::Tensor lengths = at::zeros(size(), at::kLong);
  lengths[rank()] = static_cast<std::int64_t>(text.size());
  sum(lengths);
  const at::Tensor table = at::zeros({size(), lengths.max().item<std::int64_t>() + 1}, at::kByte);
  std::ranges::copy(text, static_cast<char*>(table[rank()].data_ptr()));
  sum(table);

  std::vector<std::string> texts;
  texts.reserve(static_cast<std::size_t>(size()));
  for (int i = 0; i < size(); ++i) {
    texts.emplace_back(static_cast<char*>(table[i].data_ptr()), lengths[i].item<std::int64_t>());
  }
  return texts;
}

void Group::leave() {
  if (backends_) {
    backends_->leave();
  }
}

}  // namespace jobq::ml
