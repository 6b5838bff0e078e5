#pragma once

// Ops call these names. For float32, overloading picks the fast kernel; for float64, the reference loop.

#include <gestalt/kernels/cpu/norm.hpp>
#include <gestalt/kernels/cpu/pool.hpp>
#include <gestalt/kernels/reference/norm.hpp>
#include <gestalt/kernels/reference/pool.hpp>

namespace gestalt::kernels {

using cpu::avg_pool, reference::avg_pool;
using cpu::avg_pool_grad, reference::avg_pool_grad;
using cpu::max_pool, reference::max_pool;
using cpu::max_pool_grad, reference::max_pool_grad;

using cpu::apply_gate, reference::apply_gate;
using cpu::set_gate, reference::set_gate;

using cpu::channel_moments, reference::channel_moments;
using cpu::channel_sums, reference::channel_sums;
using cpu::error_moments, reference::error_moments;
using cpu::normalize, reference::normalize;
using cpu::normalize_grad, reference::normalize_grad;

}  // namespace gestalt::kernels
