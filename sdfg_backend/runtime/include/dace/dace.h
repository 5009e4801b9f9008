// The little of DaCe's runtime that our SDFGs use. Its own header takes half a second to compile.
#ifndef SB_DACE_H
#define SB_DACE_H
#include <cmath>
#include <cstdint>

#define DACE_EXPORTED extern "C"
#define DACE_ALIGN(bytes) __attribute__((aligned(bytes)))

#ifdef __CUDACC__
#define DACE_HDFI __host__ __device__ __forceinline__
#else
#define DACE_HDFI inline __attribute__((always_inline))
#endif

namespace dace {
using uint = uint32_t;
}

extern "C" int omp_get_thread_num() noexcept;

DACE_HDFI int64_t Min(int64_t a) { return a; }
DACE_HDFI int64_t Max(int64_t a) { return a; }
template <class... Rest> DACE_HDFI int64_t Min(int64_t a, int64_t b, Rest... rest) {
  return Min(a < b ? a : b, rest...);
}
template <class... Rest> DACE_HDFI int64_t Max(int64_t a, int64_t b, Rest... rest) {
  return Max(a > b ? a : b, rest...);
}

#ifdef SB_CUDA
#include "cuda.h"
#else
#include "vector_math.h"
#endif
#endif
