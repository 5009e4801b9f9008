// Prints the best of ten triads in bytes a second, counting two reads and one write a point.
#include <omp.h>

#include <algorithm>
#include <cstdio>

int main() {
  const long n = 1L << 26;  // 512 MB an array, beyond any cache
  double *a = new double[n], *b = new double[n], *c = new double[n], best = 0;
#pragma omp parallel for
  for (long i = 0; i < n; ++i) a[i] = b[i] = c[i] = 1;
  for (int round = 0; round < 10; ++round) {
    const double start = omp_get_wtime();
#pragma omp parallel for simd
    for (long i = 0; i < n; ++i) a[i] = b[i] + 3 * c[i];
    best = std::max(best, 24 * n / (omp_get_wtime() - start));
  }
  std::printf("%f\n", best);
  return a[n / 2] != 4;
}
