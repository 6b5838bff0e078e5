#pragma once

// What the docs' snippets take for granted.

#include <gestalt/data/folder.hpp>
#include <gestalt/data/image_folder.hpp>
#include <gestalt/data/mnist.hpp>
#include <gestalt/gestalt.hpp>

#include <iostream>

namespace gs = gestalt;
namespace nn = gestalt::nn;

extern nn::Sequential network;
extern gs::optim::Adam optimizer;
extern gs::Tensor x, images, pictures, ink, labels;
extern std::vector<gs::Batch> batches;
extern gs::ConvKernel::Function my_forward;
