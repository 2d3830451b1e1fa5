// The loops that people pipeline on purpose. The generated kernels cover the odd ones.
typedef unsigned char u8;
typedef unsigned u32;
#define FOR(i, n) for (long i = 0; i < (n); i++)

void axpy(long n, float s, const float *restrict x, float *restrict y) {
  FOR(i, n) y[i] += s * x[i];
}

void triad_may_alias(long n, float s, const float *a, const float *b, float *c) {
  FOR(i, n) c[i] = a[i] + s * b[i];
}

float dot_strided(long n, long stride, const float *x, const float *y) {
  float sum = 0;
  FOR(i, n) sum += x[i * stride] * y[i];
  return sum;
}

long long multiply_accumulate(int n, const short *x, const short *y) {
  long long sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}

void polynomial(long n, const float *restrict x, float *restrict y) {
  FOR(i, n) y[i] = (((x[i] * 0.25f + 0.5f) * x[i] + 1.5f) * x[i] + 2.5f) * x[i] + 1;
}

void fir(long n, const float *restrict x, float *restrict y, float h0, float h1, float h2) {
  FOR(i, n) y[i] = h0 * x[i] + h1 * x[i + 1] + h2 * x[i + 2];
}

float biquad(long n, const float *restrict x, float *restrict y, float gain) {
  float near = 0, far = 0;
  FOR(i, n) {
    float out = gain * x[i] + near;
    near = 0.5f * x[i] - 0.75f * out + far;
    far = 0.25f * x[i] - 0.125f * out;
    y[i] = out;
  }
  return near;
}

void butterfly(long n, float *restrict top, float *restrict bottom, const float *restrict twiddle) {
  FOR(i, n) {
    float product = bottom[i] * twiddle[i];
    bottom[i] = top[i] - product;
    top[i] += product;
  }
}

void prefix_sum(long n, u32 *x) {
  FOR(i, n) x[i + 1] += x[i];
}

void recurrence(long n, u32 k, u32 *x) {
  FOR(i, n) x[i + 3] = x[i] * k + 1;
}

void histogram(long n, const u8 *restrict x, u32 *restrict counts) {
  FOR(i, n) counts[x[i]]++;
}

float gather(long n, const int *index, const float *x, const float *y) {
  float sum = 0;
  FOR(i, n) sum += x[index[i]] * y[i];
  return sum;
}

u32 checksum(const u8 *at, const u8 *end, const u32 *table) {
  u32 crc = ~0u;
  while (at != end) crc = table[(crc ^ *at++) & 255] ^ crc >> 8;
  return ~crc;
}

u32 hash_string(const u8 *text) {
  u32 hash = 5381;
  while (*text) hash = hash * 33 + *text++;
  return hash;
}

void saturate(long n, int gain, const short *restrict x, short *restrict y) {
  FOR(i, n) {
    int scaled = x[i] * (short)gain >> 8;
    y[i] = scaled > 32767 ? 32767 : scaled < -32768 ? -32768 : scaled;
  }
}

u32 long_multiply(long n, u32 k, const u32 *restrict x, u32 *restrict sum) {
  unsigned long long carry = 0;
  FOR(i, n) {
    carry += (unsigned long long)x[i] * k + sum[i];
    sum[i] = carry;
    carry >>= 32;
  }
  return carry;
}

void matrix_vector(long n, const float *restrict m, const float *restrict x, float *restrict y) {
  FOR(row, n) {
    float sum = 0;
    FOR(i, n) sum += m[row * n + i] * x[i];
    y[row] = sum;
  }
}

void normalize(long n, float *restrict x) {
  float sum = 0;
  FOR(i, n) sum += x[i] * x[i];
  FOR(i, n) x[i] /= sum;
}

void to_device(long n, u32 k, const u32 *restrict x, volatile u32 *port) {
  for (long i = n; i > 0; i--) *port = x[i - 1] * k;
}
