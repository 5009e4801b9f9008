// What every CUDA program is linked with. All work goes to the current device's default stream.
#include <cuda_runtime.h>

#include <cstdlib>

#include "entry.cpp"

namespace sb::device {
namespace {

thread_local cudaError_t first_error;

// A copy between two fields, with its axes from the largest stride of the layout to the smallest.
struct Copy {
  char *to;
  const char *from;
  uint64_t missing;
  int64_t count, rank, item_bytes, piece_bytes;
  struct {
    int64_t size, to_stride, from_stride;
    int64_t from_first, from_size;  // the first point's index in the source, and its size
  } axis[SDFG_MAX_RANK];
};

// A piece is a whole element, unless a field is misaligned.
template <class Piece> __device__ void copy_element(const Copy &copy, char *to, const char *from) {
  for (int at = 0; at < copy.item_bytes; at += sizeof(Piece))
    *reinterpret_cast<Piece *>(to + at) = from ? *reinterpret_cast<const Piece *>(from + at) : Piece(copy.missing >> 8 * at);
}

__global__ void copy_points(const Copy copy) {
  const int64_t threads = int64_t(gridDim.x) * blockDim.x;
  for (int64_t point = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; point < copy.count; point += threads) {
    int64_t rest = point, target = 0, source = 0;
    bool exists = true;
#pragma unroll
    for (int n = SDFG_MAX_RANK - 1; n >= 0; n--) {
      if (n >= copy.rank) continue;
      const int64_t index = n ? rest % copy.axis[n].size : rest, within = copy.axis[n].from_first + index;
      rest = n ? rest / copy.axis[n].size : 0;
      exists &= within >= 0 && within < copy.axis[n].from_size;
      target += index * copy.axis[n].to_stride, source += within * copy.axis[n].from_stride;
    }
    const char *const from = exists ? copy.from + source : nullptr;
    if (copy.piece_bytes == 8) copy_element<uint64_t>(copy, copy.to + target, from);
    else if (copy.piece_bytes == 4) copy_element<uint32_t>(copy, copy.to + target, from);
    else copy_element<uint8_t>(copy, copy.to + target, from);
  }
}

}  // namespace

bool failed(cudaError_t error) {
  if (!first_error) first_error = error;
  return error;
}

const char *take_error() {
  if (!first_error) return nullptr;
  const cudaError_t error = first_error;
  first_error = cudaSuccess;
  cudaGetLastError();  // or the next user of CUDA would take this error for its own
  const char *const advice =
      error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver ? "no usable NVIDIA GPU was found"
      : error == cudaErrorNoKernelImageForDevice ? "it was built for another GPU; set `arch` or CUDAARCHS"
                                                 : "the GPU reported an error";
  thread_local char message[256];
  std::snprintf(message, sizeof message, "%s (%s: %s)", advice, cudaGetErrorName(error), cudaGetErrorString(error));
  return message;
}

int first_elsewhere(const sdfg_field *fields, int count) {
  // The driver takes longer to place a pointer than the rest of a call takes to check it.
  thread_local struct {
    const void *data;
    int device;
  } seen[1024];
  int current;
  if (failed(cudaGetDevice(&current))) return -1;
  for (int n = 0; n < count; n++) {
    const void *const data = fields[n].data;
    auto &known = seen[reinterpret_cast<uint64_t>(data) * 0x9E3779B97F4A7C15 >> 54];
    if (!data || (known.data == data && known.device == current)) continue;
    cudaPointerAttributes place;
    if (failed(cudaPointerGetAttributes(&place, data))) return -1;
    if (place.type == cudaMemoryTypeDevice && place.device != current) return n;
    known = {data, current};
  }
  return -1;
}

int begin(double) { return 0; }
const char *end() { return take_error(); }

void transfer(const Parameter &type, const sdfg_field &to, const sdfg_field &from, const sdfg_field &points) {
  Copy copy{static_cast<char *>(to.data), static_cast<char *>(from.data), type.missing, 1, type.rank, type.item_bytes};
  copy.piece_bytes = fits(to, type, -1) && fits(from, type, -1) ? type.item_bytes : 1;
  for (int n = 0; n < type.rank; n++) {
    const int axis = type.order[n];
    copy.axis[n] = {points.size[axis], to.stride[axis], from.stride[axis], points.start[axis] - from.start[axis], from.size[axis]};
    copy.to += (points.start[axis] - to.start[axis]) * to.stride[axis];
    copy.count *= std::max<int64_t>(0, points.size[axis]);
  }
  if (!copy.count) return;
  constexpr int64_t THREADS = 256, MOST_BLOCKS = 1 << 20;
  const dim3 blocks(std::min((copy.count + THREADS - 1) / THREADS, MOST_BLOCKS));
  void *arguments[] = {&copy};
  failed(cudaLaunchKernel((void *)copy_points, blocks, dim3(THREADS), arguments, 0, nullptr));
}

const char *on_host(const char *data, int64_t bytes) {
  void *const copy = std::malloc(bytes);
  if (!failed(copy ? cudaMemcpy(copy, data, bytes, cudaMemcpyDefault) : cudaErrorMemoryAllocation))
    return static_cast<char *>(copy);
  std::free(copy);
  return nullptr;
}

void release(const char *data) { std::free(const_cast<char *>(data)); }

}  // namespace sb::device
