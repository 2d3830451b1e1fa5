// Natural numbers as arrays of 32-bit limbs, least significant first.
#include <stdint.h>

typedef uint32_t limb;

limb add(limb *restrict sum, const limb *a, const limb *b, int n) {
  uint64_t carry = 0;
  for (int i = 0; i < n; i++) {
    carry += (uint64_t)a[i] + b[i];
    sum[i] = carry, carry >>= 32;
  }
  return carry;
}

limb subtract(limb *difference, const limb *a, const limb *b, int n) {
  limb borrow = 0;
  for (int i = 0; i < n; i++) {
    uint64_t wide = (uint64_t)a[i] - b[i] - borrow;
    difference[i] = wide, borrow = wide >> 63;
  }
  return borrow;
}

static inline limb add_multiple(limb *restrict total, const limb *restrict a, int n, limb factor) {
  limb carry = 0;
  for (int i = 0; i < n; i++) {
    uint64_t wide = (uint64_t)a[i] * factor + total[i] + carry;
    total[i] = wide, carry = wide >> 32;
  }
  return carry;
}

void multiply(limb *restrict product, const limb *a, int n, const limb *b, int m) {
  for (int i = 0; i < n; i++) product[i] = 0;
  for (int j = 0; j < m; j++) product[n + j] = add_multiple(product + j, a, n, b[j]);
}

void montgomery_reduce(limb *restrict x, const limb *restrict modulus, int n, limb inverse) {
  for (int i = 0; i < n; i++) {
    limb carry = add_multiple(x + i, modulus, n, x[i] * inverse);
    for (int j = i + n; carry && j <= 2 * n; j++) carry = __builtin_add_overflow(x[j], carry, x + j);
  }
}

limb shift_left(limb *restrict out, const limb *restrict a, int n, unsigned bits) {
  limb spill = 0;
  for (int i = 0; i < n; i++) out[i] = a[i] << bits | spill, spill = a[i] >> (32 - bits);
  return spill;
}

limb divide_by_limb(limb *quotient, const limb *a, int n, limb divisor) {
  uint64_t rest = 0;
  for (int i = n - 1; i >= 0; i--) {
    rest = rest << 32 | a[i];
    quotient[i] = rest / divisor, rest %= divisor;
  }
  return rest;
}

int compare(const limb *a, const limb *b, int n) {
  while (n--)
    if (a[n] != b[n]) return a[n] < b[n] ? -1 : 1;
  return 0;
}

void pointwise_modulo(limb *restrict out, const limb *a, const limb *b, int n) {
  for (int i = 0; i < n; i++) out[i] = (a[i] & 0xffff) * (b[i] & 0xffff) % 12289;
}
