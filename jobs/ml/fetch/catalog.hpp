#pragma once

#include <array>
#include <string_view>

namespace jobq::ml {

/// A data set that is known by name.
struct PublicDataset {
  struct File {
    std::string_view name;
    /// Of the unpacked file, because Debian and some mirrors compress it anew.
    std::string_view sha256;
  };

  std::string_view name;
  std::array<std::string_view, 2> sites;  ///< Each has <file>.gz.
  std::string_view debian_package;        ///< For advice; empty if there is none.
  std::array<File, 4> files;
};

inline constexpr std::array<PublicDataset, 2> public_datasets = {{
    {.name = "fashion-mnist",
     .sites =
         {"https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion",
          "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"},
     .debian_package = "dataset-fashion-mnist",
     .files = {{{"train-images-idx3-ubyte",
                 "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"},
                {"train-labels-idx1-ubyte",
                 "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"},
                {"t10k-images-idx3-ubyte",
                 "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b"},
                {"t10k-labels-idx1-ubyte",
                 "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"}}}},
    // MNIST's first home no longer serves it reliably; these are PyTorch's and TensorFlow's copies.
    {.name = "mnist",
     .sites = {"https://ossci-datasets.s3.amazonaws.com/mnist",
               "https://storage.googleapis.com/cvdf-datasets/mnist"},
     .debian_package = "",
     .files = {{{"train-images-idx3-ubyte",
                 "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db"},
                {"train-labels-idx1-ubyte",
                 "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5"},
                {"t10k-images-idx3-ubyte",
                 "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7"},
                {"t10k-labels-idx1-ubyte",
                 "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2"}}}},
}};

}  // namespace jobq::ml
