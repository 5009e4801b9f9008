// Vector versions of the costly functions, from glibc. Elsewhere the scalar ones serve.
//
// A loop's remainder must round as its vector lanes do, so every width of a function here, the
// scalar one too, ends in one and the same routine of libmvec.
#if defined(__x86_64__) && defined(__AVX2__) && defined(__GLIBC__) && !defined(__clang__) && \
    !defined(__CUDACC__) && !defined(SB_VECTOR_MATH)
#define SB_VECTOR_MATH
// Each function with a trivial first argument, as in the table of builtins, and its result there.
#define SB_FUNCTIONS(ONE, TWO) ONE(exp, 0, 1) ONE(log, 1, 0) TWO(pow, 1, 1)

#define SB_DECLARE(type, name, label, ...) \
  __attribute__((const, nothrow, simd("notinbranch"))) type name(__VA_ARGS__) __asm__(#label);
#define SB_DECLARE_ONE(name, ...) \
  SB_DECLARE(double, name, sb_##name, double) SB_DECLARE(float, name, sb_##name##f, float)
#define SB_DECLARE_TWO(name, ...)                     \
  SB_DECLARE(double, name, sb_##name, double, double) \
  SB_DECLARE(float, name, sb_##name##f, float, float)

namespace sb {
SB_FUNCTIONS(SB_DECLARE_ONE, SB_DECLARE_TWO)
}
#endif
