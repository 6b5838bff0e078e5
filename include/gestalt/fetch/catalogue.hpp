#pragma once

// The data sets and networks that Gestalt knows. The addresses come from public loaders, and are untried.

#include <gestalt/fetch/source.hpp>

#include <array>
#include <string>
#include <vector>

namespace gestalt::fetch {
namespace detail {

/// MNIST and Fashion-MNIST give their four files the same names.
inline std::vector<RemoteFile> mnist_files(const Strings& sites, const std::array<const char*, 4>& sha256) {
  std::vector<RemoteFile> files;
  for (const char* const stem : {"train-images-idx3", "train-labels-idx1", "t10k-images-idx3", "t10k-labels-idx1"}) {
    RemoteFile file{.name = text(stem, "-ubyte.gz"), .checksum = text("sha256:", sha256[files.size()])};
    for (const std::string& site : sites) file.addresses.push_back(site + file.name);
    files.push_back(file);
  }
  return files;
}

inline Source mnist() {
  return {.name = "mnist",
          .folder = "mnist",
          .files = mnist_files(
              {"https://ossci-datasets.s3.amazonaws.com/mnist/", "https://storage.googleapis.com/cvdf-datasets/mnist/"},
              {"440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
               "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
               "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
               "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"}),
          .about = "70,000 handwritten digits",
          .credit = "LeCun, Cortes and Burges",
          .terms = "CC BY-SA 3.0, according to its redistributors"};
}

inline Source fashion_mnist() {
  return {.name = "fashion-mnist",
          .folder = "fashion-mnist",
          .files = mnist_files({"http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
                                "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/"},
                               {"3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
                                "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
                                "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
                                "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"}),
          .about = "70,000 pictures of clothes",
          .credit = "Xiao, Rasul and Vollgraf 2017",
          .terms = "MIT licence"};
}

inline Source emnist() {
  const RemoteFile zip{
      .name = "gzip.zip",
      .addresses = {"https://biometrics.nist.gov/cs_links/EMNIST/gzip.zip"},
      .checksum = "sha256:fb9bb67e33772a9cc0b895e4ecf36d2cf35be8b709693c3564cea2a019fcda8e",
      .members = {"gzip/emnist-byclass-train-images-idx3-ubyte.gz", "gzip/emnist-byclass-train-labels-idx1-ubyte.gz",
                  "gzip/emnist-byclass-test-images-idx3-ubyte.gz", "gzip/emnist-byclass-test-labels-idx1-ubyte.gz",
                  "gzip/emnist-byclass-mapping.txt"}};
  return {.name = "emnist",
          .folder = "emnist",
          .files = {zip},
          .about = "Handwritten letters and digits, the byclass split",
          .credit = "Cohen, Afshar, Tapson and van Schaik 2017",
          .terms = "no licence found; the authors ask to be cited"};
}

inline Source tiny_imagenet() {
  const RemoteFile zip{.name = "tiny-imagenet-200.zip",
                       .addresses = {"https://cs231n.stanford.edu/tiny-imagenet-200.zip",
                                     "http://cs231n.stanford.edu/tiny-imagenet-200.zip"},
                       .checksum = "md5:90528d7ca1a48142e341f4ef8d21d0de",
                       // test/ is left out, because it has no labels.
                       .members = {"tiny-imagenet-200/train", "tiny-imagenet-200/val", "tiny-imagenet-200/wnids.txt",
                                   "tiny-imagenet-200/words.txt"}};
  return {.name = "tiny-imagenet-200",
          .folder = "tiny-imagenet-200",
          .files = {zip},
          .about = "200 classes of objects, 64x64",
          .credit = "Stanford CS231n, from ImageNet",
          .terms = "no open licence found"};
}

inline Source lfwcrop() {
  const RemoteFile zip{.name = "lfwcrop_color.zip",
                       .addresses = {"https://conradsanderson.id.au/lfwcrop/lfwcrop_color.zip"},
                       .members = {"lfwcrop_color/faces"}};
  return {.name = "lfwcrop_color",
          .folder = "lfwcrop_color",
          .files = {zip},
          .about = "Cropped faces, 64x64",
          .credit = "Huang et al. (Labeled Faces in the Wild); Sanderson and Lovell 2009",
          .terms = "no licence found; the authors ask to be cited"};
}

inline Source salman_resnet(int depth) {
  const std::string name = text("resnet", depth, "_l2_eps3");
  const RemoteFile checkpoint{
      .name = name + ".ckpt",
      .addresses = {text("https://huggingface.co/madrylab/robust-imagenet-models/resolve/main/", name, ".ckpt")}};
  return {.name = name,
          .folder = "networks",
          .files = {checkpoint},
          .about = text("Robust ImageNet ResNet-", depth, ", L2 radius 3"),
          .credit = "Salman, Ilyas, Engstrom, Kapoor and Madry 2020",
          .terms = "see huggingface.co/madrylab/robust-imagenet-models"};
}

inline Source robustness_resnet50() {
  // dl=1 asks Dropbox for the file itself, and not for a page about it.
  const RemoteFile checkpoint{.name = "imagenet_l2_3_0.pt",
                              .addresses = {"https://www.dropbox.com/s/knf4uimlqsi1yz8/imagenet_l2_3_0.pt?dl=1"}};
  return {.name = "imagenet_l2_3_0",
          .folder = "networks",
          .files = {checkpoint},
          .about = "Robust ImageNet ResNet-50, L2 radius 3, as the illusion paper's authors use",
          .credit = "Engstrom, Ilyas, Salman, Santurkar and Tsipras 2019",
          .terms = "see github.com/MadryLab/robustness; the authors ask to be cited"};
}

}  // namespace detail

inline std::vector<Source> catalogue() {
  return {detail::mnist(),   detail::fashion_mnist(),   detail::emnist(),          detail::tiny_imagenet(),
          detail::lfwcrop(), detail::salman_resnet(18), detail::salman_resnet(50), detail::robustness_resnet50()};
}

inline Source find_source(const std::string& name) {
  std::string known;
  for (const Source& source : catalogue()) {
    if (source.name == name) return source;
    known += (known.empty() ? "" : ", ") + source.name;
  }
  fail(name, ": no such data set or network; give one of ", known);
}

}  // namespace gestalt::fetch
