// The operations for which C++ and NumPy disagree. None of them traps, whatever its operands.
#ifndef SB_OPERATIONS_H
#define SB_OPERATIONS_H
#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define SB_INLINE __host__ __device__ __forceinline__
#else
#define SB_INLINE inline __attribute__((always_inline))
#endif

namespace sb {

// Unsigned arithmetic wraps round, as NumPy's integers do.
template <class T> SB_INLINE T add(T a, T b) { return T(uint64_t(a) + uint64_t(b)); }
template <class T> SB_INLINE T subtract(T a, T b) { return T(uint64_t(a) - uint64_t(b)); }
template <class T> SB_INLINE T multiply(T a, T b) { return T(uint64_t(a) * uint64_t(b)); }
template <class T> SB_INLINE T negate(T a) { return subtract(T(0), a); }
template <class T> SB_INLINE bool is_negative(T a) { return (a != 0) & !(a > 0); }
template <class T> SB_INLINE T magnitude(T a) { return is_negative(a) ? negate(a) : a; }
template <class T> SB_INLINE bool is_minus_one(T a) { return is_negative(a) & (a == T(-1)); }

template <class T> SB_INLINE T quotient(T a, T b) {
  return b == 0 ? T(0) : is_minus_one(b) ? negate(a) : T(a / b);
}
template <class T> SB_INLINE T remainder(T a, T b) {
  return (b == 0) | is_minus_one(b) ? T(0) : T(a % b);
}
template <class T> SB_INLINE bool rounded_up(T rest, T b) {
  return (rest != 0) & ((rest > 0) != (b > 0));
}
template <class T> SB_INLINE T integer_floor_divide(T a, T b) {
  return T(quotient(a, b) - rounded_up(remainder(a, b), b));
}
template <class T> SB_INLINE T integer_modulo(T a, T b) {
  const T rest = remainder(a, b);
  return rounded_up(rest, b) ? T(rest + b) : rest;
}
template <class T> SB_INLINE T integer_power(T base, T exponent) {
  if (is_negative(exponent) && base != 1 && !is_minus_one(base)) return 0;
  T result = 1;
  for (uint64_t bits = uint64_t(exponent); bits; bits >>= 1, base = multiply(base, base))
    if (bits & 1) result = multiply(result, base);
  return result;
}

template <class T> SB_INLINE T modulo(T a, T b) {
  const T rest = std::fmod(a, b);
  return rest == 0 ? std::copysign(T(0), b) : rounded_up(rest, b) ? rest + b : rest;
}
template <class T> SB_INLINE T floor_divide(T a, T b) {
  const T rest = std::fmod(a, b), whole = (a - rest) / b - T(rounded_up(rest, b));
  const T below = std::floor(whole), nearest = whole - below > T(0.5) ? below + 1 : below;
  return b == 0 ? a / b : whole == 0 ? std::copysign(T(0), a / b) : nearest;
}

// glibc's may be more than 4 ULP off, so the next wider type's is rounded.
SB_INLINE float gamma(float a) { return float(std::tgamma(double(a))); }
#ifdef __CUDACC__
SB_INLINE double gamma(double a) { return std::tgamma(a); }
#else
SB_INLINE double gamma(double a) { return double(std::tgamma(static_cast<long double>(a))); }
#endif

// The comparison alone hands on a NaN in `b`.
template <class T> SB_INLINE T minimum(T a, T b) { return (a < b) | (a != a) ? a : b; }
template <class T> SB_INLINE T maximum(T a, T b) { return (a > b) | (a != a) ? a : b; }

// GCC cannot vectorise a choice by a bool that is constant in the loop, but it can by a comparison.
#ifdef __CUDACC__
constexpr int zero = 0;
#else
__attribute__((used)) static int zero;
#endif
SB_INLINE bool holds(bool condition) { return int(condition) != zero; }

// The argument of a costly function, which may be exchanged where the result is not used.
template <class T> SB_INLINE T if_used(bool is_used, T value, T trivial) {
#ifdef SB_VECTOR_MATH
  return is_used ? value : trivial;
#else
  return value;
#endif
}

// A build that has vector versions of these declares them first.
#ifndef SB_VECTOR_MATH
using std::exp;
using std::log;
using std::pow;
#endif

}  // namespace sb
#endif
