// Batches keep their index innermost, as `double x[n][LANES]`, in plain loops that the compiler
// vectorises. A VECTORIZED function is built for AVX2 with FMA and for the baseline, and the loader
// picks one. What it calls in its inner loops must be ALWAYS_INLINE to get the same treatment.
#pragma once

enum { LANES = 8 };

#define ALWAYS_INLINE static inline __attribute__((always_inline))

// ThreadSanitizer cannot start under the loader's dispatch, and clang 14 lacks these target names.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORIZED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define VECTORIZED
#endif
