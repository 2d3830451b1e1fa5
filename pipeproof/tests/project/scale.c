// Pipelined, and rightly.
#include "scale.h"

#warning "a message of the compiler's own"

void scale(long n, float s, const float *restrict x, float *restrict y) {
#pragma clang loop unroll(disable) vectorize(disable)
  for (long i = 0; i < n; i++) y[i] = s * x[i] + 1;
}
