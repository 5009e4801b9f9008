// The little of DaCe's CUDA runtime that the generated code names.
#ifndef SB_DACE_CUDA_H
#define SB_DACE_CUDA_H

namespace dace {
using int32 = int32_t;
using int64 = int64_t;
namespace cuda {
struct Context;
}
}  // namespace dace

// A loop between bounds of 32 bits then counts in 32 bits.
template <class T> DACE_HDFI T Min(T a, T b) { return a < b ? a : b; }
template <class T> DACE_HDFI T Max(T a, T b) { return a > b ? a : b; }

// The host's code has no use for the rest, and is quicker to compile without CUDA's header.
#ifdef CUDART_VERSION
#include <cstdio>

#define DACE_DFI __device__ __forceinline__
#define DACE_GPU_CHECK(call) sb::device::failed(call)
#define DACE_KERNEL_LAUNCH_CHECK(error, ...) sb::device::failed(error)
#define gpuGetErrorString cudaGetErrorString
using gpuError_t = cudaError_t;
using gpuStream_t = cudaStream_t;

namespace sb::device {
// Keeps a call's first error for its end.
bool failed(cudaError_t error);
}

// Only DaCe's set-up code has one, and our entry point never runs that.
struct dace::cuda::Context {
  Context(int, int) {}
  cudaStream_t streams[1], internal_streams[1];
  cudaEvent_t events[1];
  cudaError_t lasterror;
};
#endif
#endif
