#pragma once

// Tensors, autodiff, ops, layers and optimisers. Needs Eigen and OpenMP, and nothing else.

#include <gestalt/autodiff/backward.hpp>
#include <gestalt/autodiff/graph.hpp>
#include <gestalt/autodiff/graphviz.hpp>
#include <gestalt/core/create.hpp>
#include <gestalt/core/eigen.hpp>
#include <gestalt/core/print.hpp>
#include <gestalt/core/random.hpp>
#include <gestalt/core/replay.hpp>
#include <gestalt/core/tensor.hpp>
#include <gestalt/core/threads.hpp>
#include <gestalt/nn/batch_norm.hpp>
#include <gestalt/nn/feedback.hpp>
#include <gestalt/nn/layers.hpp>
#include <gestalt/nn/module.hpp>
#include <gestalt/nn/probe.hpp>
#include <gestalt/nn/sequential.hpp>
#include <gestalt/nn/weighted.hpp>
#include <gestalt/ops/activations.hpp>
#include <gestalt/ops/arithmetic.hpp>
#include <gestalt/ops/batch_norm.hpp>
#include <gestalt/ops/conv.hpp>
#include <gestalt/ops/elementwise.hpp>
#include <gestalt/ops/linear.hpp>
#include <gestalt/ops/losses.hpp>
#include <gestalt/ops/pool.hpp>
#include <gestalt/ops/reduce.hpp>
#include <gestalt/ops/reshape.hpp>
#include <gestalt/optim/adam.hpp>
#include <gestalt/optim/muon.hpp>
#include <gestalt/optim/schedule.hpp>
#include <gestalt/optim/sgd.hpp>
