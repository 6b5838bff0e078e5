#pragma once

// The CPU's kernels take most of the time that a program needs to compile. Ops reach them through a few functions
// marked GESTALT_ONCE. With GESTALT_COMPILED, which gestalt::compiled sets, those come from compiled.cpp instead.

#ifdef GESTALT_COMPILED
#define GESTALT_ONCE
#else
#define GESTALT_ONCE inline
#endif
