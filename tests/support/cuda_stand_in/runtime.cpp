// The stand-in's library. `tests/support/emulation.py` sets and reads its `state`.
#include <cstring>

#include "cuda_runtime.h"

extern "C" {
struct {
  int64_t backwards, device, device_of_arrays, device_count, launch_error, only_counts;
  int64_t launches, host_copies, most_blocks;
} state;
}

dim3 gridDim, blockDim, blockIdx, threadIdx;

cudaError_t cudaGetDevice(int *device) {
  *device = state.device;
  return state.device_count ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *) {
  *attributes = {cudaMemoryTypeDevice, int(state.device_of_arrays)};
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, int) {
  state.host_copies++;
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char *cudaGetErrorString(cudaError_t) { return "from the stand-in"; }
const char *cudaGetErrorName(cudaError_t error) {
  return error == cudaErrorInvalidConfiguration ? "cudaErrorInvalidConfiguration"
         : error == cudaErrorIllegalAddress     ? "cudaErrorIllegalAddress"
                                                : "cudaErrorOther";
}

template <class Body> static void each(dim3 size, dim3 &index, Body body) {
  const auto nth = [](unsigned n, unsigned count) { return state.backwards ? count - 1 - n : n; };
  for (unsigned z = 0; z < size.z; z++)
    for (unsigned y = 0; y < size.y; y++)
      for (unsigned x = 0; x < size.x; x++) index = {nth(x, size.x), nth(y, size.y), nth(z, size.z)}, body();
}

cudaError_t run_threads(void (*thread)(const void *), const void *closure, dim3 grid, dim3 block, cudaStream_t stream) {
  if (state.launch_error) return cudaErrorIllegalAddress;
  // A size of zero wraps round, and so is refused too.
  const bool fits = grid.x - 1 < 0x7FFFFFFF && grid.y - 1 < 65535 && grid.z - 1 < 65535 && block.z <= 64 &&
                    block.x * block.y * block.z - 1 < 1024;
  if (!fits || stream) return cudaErrorInvalidConfiguration;
  state.launches++;
  if (grid.x > state.most_blocks) state.most_blocks = grid.x;
  gridDim = grid, blockDim = block;
  if (!state.only_counts) each(grid, blockIdx, [&] { each(block, threadIdx, [&] { thread(closure); }); });
  return cudaSuccess;
}
