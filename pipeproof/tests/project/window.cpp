// Pipelined, and rightly.
template <typename T> struct Window {
  const T *__restrict cells;
  __attribute__((noinline)) T dot(const T *__restrict other, long n) const {
    T sum = 0;
#pragma clang loop unroll(disable) vectorize(disable)
    for (long i = 0; i < n; i++) sum += cells[i] * other[i];
    return sum;
  }
};

int dot(const int *a, const int *b, long n) { return Window<int>{a}.dot(b, n); }
