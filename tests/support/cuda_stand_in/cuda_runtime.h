// A stand-in for the CUDA runtime, with which g++ compiles kernels and runs them on the host.
//
// It checks indexing, launch geometry and, through the order of threads, races. What a call must
// not do (allocate, select a device, wait) is declared but not defined, so using it fails to link.
#ifndef STAND_IN_CUDA_RUNTIME_H
#define STAND_IN_CUDA_RUNTIME_H
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <utility>

#define CUDART_VERSION 0
#define __global__ static
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

enum cudaError_t {
  cudaSuccess,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidConfiguration,
  cudaErrorNoDevice,
  cudaErrorInsufficientDriver,
  cudaErrorNoKernelImageForDevice,
  cudaErrorIllegalAddress
};
enum { cudaMemcpyDefault, cudaMemoryTypeDevice, cudaStreamNonBlocking, cudaEventDisableTiming };
using cudaStream_t = struct Stream *;
using cudaEvent_t = struct Event *;
struct cudaPointerAttributes {
  int type, device;
};
struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

#pragma GCC visibility push(default)
extern dim3 gridDim, blockDim, blockIdx, threadIdx;

cudaError_t cudaGetDevice(int *device);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer);
cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, int kind);
cudaError_t cudaGetLastError();
const char *cudaGetErrorName(cudaError_t error);
const char *cudaGetErrorString(cudaError_t error);
cudaError_t run_threads(void (*thread)(const void *), const void *closure, dim3 grid, dim3 block, cudaStream_t stream);

cudaError_t cudaGetDeviceCount(int *), cudaSetDevice(int), cudaDeviceSynchronize();
cudaError_t cudaMalloc(void **, size_t), cudaFree(void *);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *, int), cudaStreamDestroy(cudaStream_t);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *, int), cudaEventDestroy(cudaEvent_t);
#pragma GCC visibility pop

template <class... Parameters, size_t... N>
void call_kernel(void (*kernel)(Parameters...), void **arguments, std::index_sequence<N...>) {
  kernel(*static_cast<Parameters *>(arguments[N])...);
}

template <class... Parameters>
cudaError_t launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, void **arguments, size_t, cudaStream_t stream) {
  const auto thread = [&] { call_kernel(kernel, arguments, std::index_sequence_for<Parameters...>()); };
  return run_threads([](const void *own) { (*static_cast<decltype(&thread)>(own))(); }, &thread, grid, block, stream);
}

// The kernel comes as `(void *)kernel`. Without the cast, its parameters' types are still known.
#define WITHOUT_CAST(type)
#define cudaLaunchKernel(kernel, ...) launch(WITHOUT_CAST kernel, __VA_ARGS__)
#endif
