#pragma once

// Asynchronous copies to shared memory: threads.cpp.
// NOLINTBEGIN: the names are CUDA's

#include <cstddef>

void __pipeline_memcpy_async(void* to, const void* from, std::size_t bytes);
void __pipeline_commit();
void __pipeline_wait_prior(std::size_t unfinished);

// NOLINTEND
