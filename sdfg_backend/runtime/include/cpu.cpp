// What every CPU program is linked with. It is compiled once for each compiler and its flags.
#include <omp.h>

#include <cmath>

#include "entry.cpp"
#include "vector_math.h"

namespace sb::device {
namespace {

constexpr double WORTH_THREADS = 1 << 14;  // elements; waking threads takes about a microsecond
constexpr int64_t RUN = 256;               // keeps the lines that a transposition reads in cache
thread_local int threads_to_restore;

template <int BYTES>
void transfer_runs(const Parameter &type, const sdfg_field &to, const sdfg_field &from, const sdfg_field &points) {
  const int inner = type.rank ? type.order[type.rank - 1] : 0;
  const int64_t length = type.rank ? points.size[inner] : 1, runs = (length + RUN - 1) / RUN;
  int64_t rows = 1;
  for (int n = 0; n < type.rank - 1; n++) rows *= points.size[type.order[n]];
#pragma omp parallel for
  for (int64_t task = 0; task < runs * rows; task++) {
    int64_t rest = task % rows, target = 0, source = 0;
    bool is_inside = true;
    for (int n = type.rank - 2; n >= 0; n--) {
      const int axis = type.order[n];
      const int64_t index = points.start[axis] + rest % points.size[axis], within = index - from.start[axis];
      rest /= points.size[axis];
      is_inside &= within >= 0 && within < from.size[axis];
      target += (index - to.start[axis]) * to.stride[axis], source += within * from.stride[axis];
    }
    // A field without dimensions is one run of one element.
    const int64_t first = type.rank ? points.start[inner] + task / rows * RUN : 0;
    const int64_t last = first + std::min(RUN, length - task / rows * RUN);
    const int64_t to_start = type.rank ? to.start[inner] : 0, from_start = type.rank ? from.start[inner] : 0;
    const int64_t from_stop = from_start + (type.rank ? from.size[inner] : 1);
    const int64_t begin = is_inside ? std::clamp(from_start, first, last) : last, end = std::clamp(from_stop, begin, last);
    const int64_t to_stride = to.stride[inner], from_stride = from.stride[inner];
    const auto out = [&](int64_t index) { return static_cast<char *>(to.data) + (target + (index - to_start) * to_stride); };
    const auto in = [&](int64_t index) { return static_cast<char *>(from.data) + (source + (index - from_start) * from_stride); };
    for (int64_t index = first; index < begin; index++) std::memcpy(out(index), &type.missing, BYTES);
    if (begin < end && to_stride == BYTES && from_stride == BYTES)
      std::memcpy(out(begin), in(begin), (end - begin) * BYTES);
    else
      for (int64_t index = begin; index < end; index++) std::memcpy(out(index), in(index), BYTES);
    for (int64_t index = end; index < last; index++) std::memcpy(out(index), &type.missing, BYTES);
  }
}

}  // namespace

int begin(double elements) {
  const int threads = omp_get_max_threads();
  threads_to_restore = elements < WORTH_THREADS && threads > 1 ? threads : 0;
  if (threads_to_restore) omp_set_num_threads(1);
  return threads_to_restore ? 1 : threads;
}

const char *end() {
  if (threads_to_restore) omp_set_num_threads(threads_to_restore);
  return nullptr;
}

void transfer(const Parameter &type, const sdfg_field &to, const sdfg_field &from, const sdfg_field &points) {
  const int bytes = type.item_bytes;
  (bytes == 8 ? transfer_runs<8> : bytes == 4 ? transfer_runs<4> : bytes == 2 ? transfer_runs<2> : transfer_runs<1>)(
      type, to, from, points);
}

const char *on_host(const char *data, int64_t) { return data; }
void release(const char *) {}
const char *take_error() { return nullptr; }
int first_elsewhere(const sdfg_field *, int) { return -1; }

}  // namespace sb::device

// The linker sends parallel loops here. Even for a team of one, libgomp makes a system call.
extern "C" void __real_GOMP_parallel(void (*)(void *), void *, unsigned, unsigned);
extern "C" void __wrap_GOMP_parallel(void (*loop)(void *), void *data, unsigned threads, unsigned flags) {
  if (omp_get_max_threads() == 1 && omp_get_level() == 0) return loop(data);
  __real_GOMP_parallel(loop, data, threads, flags);
}

#ifdef SB_VECTOR_MATH
#include <immintrin.h>

namespace {

// Runs `routine`, which takes 32 bytes at a time, on scalars or vectors of any other width.
template <class Wide, int TRIVIAL, int RESULT, class Routine, class T, class... More>
T in_lanes(Routine routine, T first, More... more) {
  T result;
  for (size_t at = 0; at < sizeof(T); at += sizeof(Wide)) {
    const auto widened = [&](T value) {
      Wide wide;
      for (size_t to = 0; to < sizeof(Wide); to += sizeof(T))
        std::memcpy((char *)&wide + to, (char *)&value + at, std::min(sizeof(T), sizeof(Wide)));
      return wide;
    };
    const __m256i difference = __m256i(widened(first)) ^ __m256i(Wide{} + TRIVIAL);
    const bool is_trivial = _mm256_testz_si256(difference, difference);
    const Wide part = is_trivial ? Wide{} + RESULT : routine(widened(first), widened(more)...);
    std::memcpy((char *)&result + at, &part, std::min(sizeof(T), sizeof(Wide)));
  }
  return result;
}

}  // namespace

// The names follow the x86-64 vector ABI: instruction set, lanes, and a `v` for each argument.
#define SB_ONE(T, name, routine, ...) \
  extern "C" T name(T a) { return in_lanes<__VA_ARGS__>(routine, a); }
#define SB_TWO(T, name, routine, ...) \
  extern "C" T name(T a, T b) { return in_lanes<__VA_ARGS__>(routine, a, b); }
#ifdef __AVX512F__
#define SB_WIDEST(...) __VA_ARGS__
#else
#define SB_WIDEST(...)
#endif
#define SB_WIDTHS(DEFINE, v, name, T, d, half, lanes, twice, ...)                               \
  DEFINE(T, sb_##name##_scalar, _ZGVdN##lanes##v##_##name, __m256##d, __VA_ARGS__)              \
  __asm__(".globl sb_" #name "\n.hidden sb_" #name "\n.set sb_" #name ", sb_" #name "_scalar"); \
  DEFINE(__m128##d, _ZGVbN##half##v##_sb_##name, _ZGVdN##lanes##v##_##name, __m256##d, __VA_ARGS__)  \
  DEFINE(__m256##d, _ZGVcN##lanes##v##_sb_##name, _ZGVdN##lanes##v##_##name, __m256##d, __VA_ARGS__) \
  DEFINE(__m256##d, _ZGVdN##lanes##v##_sb_##name, _ZGVdN##lanes##v##_##name, __m256##d, __VA_ARGS__) \
  SB_WIDEST(DEFINE(__m512##d, _ZGVeN##twice##v##_sb_##name, _ZGVdN##lanes##v##_##name, __m256##d, __VA_ARGS__))
#define SB_DEFINE(DEFINE, v, name, ...)                       \
  SB_WIDTHS(DEFINE, v, name, double, d, 2, 4, 8, __VA_ARGS__) \
  SB_WIDTHS(DEFINE, v, name##f, float, , 4, 8, 16, __VA_ARGS__)
#define SB_DEFINE_ONE(name, ...)               \
  extern "C" __m256d _ZGVdN4v_##name(__m256d); \
  extern "C" __m256 _ZGVdN8v_##name##f(__m256); \
  SB_DEFINE(SB_ONE, v, name, __VA_ARGS__)
#define SB_DEFINE_TWO(name, ...)                         \
  extern "C" __m256d _ZGVdN4vv_##name(__m256d, __m256d); \
  extern "C" __m256 _ZGVdN8vv_##name##f(__m256, __m256); \
  SB_DEFINE(SB_TWO, vv, name, __VA_ARGS__)
SB_FUNCTIONS(SB_DEFINE_ONE, SB_DEFINE_TWO)
#endif
