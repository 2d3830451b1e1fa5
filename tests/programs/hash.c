// Hashes and checksums.
#include <stddef.h>
#include <stdint.h>

static inline uint32_t rotate_right(uint32_t x, unsigned n) { return x >> n | x << (32 - n); }

static inline uint32_t big_endian(const uint8_t *p) {
  return (uint32_t)p[0] << 24 | (uint32_t)p[1] << 16 | (uint32_t)p[2] << 8 | p[3];
}

extern const uint32_t round_constants[64];

void compress_blocks(uint32_t state[restrict 8], const uint8_t *restrict data, size_t blocks) {
  for (; blocks; blocks--, data += 64) {
    uint32_t w[64], v[8];
    for (int i = 0; i < 16; i++) w[i] = big_endian(data + 4 * i);
    for (int i = 16; i < 64; i++) {
      uint32_t low = rotate_right(w[i - 15], 7) ^ rotate_right(w[i - 15], 18) ^ w[i - 15] >> 3;
      uint32_t high = rotate_right(w[i - 2], 17) ^ rotate_right(w[i - 2], 19) ^ w[i - 2] >> 10;
      w[i] = w[i - 16] + low + w[i - 7] + high;
    }
    for (int i = 0; i < 8; i++) v[i] = state[i];
    for (int i = 0; i < 64; i++) {
      uint32_t first = v[7] + round_constants[i] + w[i] + ((v[4] & v[5]) ^ (~v[4] & v[6])) +
                       (rotate_right(v[4], 6) ^ rotate_right(v[4], 11) ^ rotate_right(v[4], 25));
      uint32_t second = ((v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2])) +
                        (rotate_right(v[0], 2) ^ rotate_right(v[0], 13) ^ rotate_right(v[0], 22));
      v[7] = v[6], v[6] = v[5], v[5] = v[4], v[4] = v[3] + first;
      v[3] = v[2], v[2] = v[1], v[1] = v[0], v[0] = first + second;
    }
    for (int i = 0; i < 8; i++) state[i] += v[i];
  }
}

uint32_t hash_words(const uint32_t *words, size_t bytes, uint32_t seed) {
  uint32_t hash = seed, tail = 0;
  for (size_t i = 0; i < bytes / 4; i++)
    hash = rotate_right(hash ^ rotate_right(words[i] * 0x9e3779b1u, 17) * 0x85ebca77u, 19) * 5 + 7;
  const uint8_t *rest = (const uint8_t *)(words + bytes / 4);
  switch (bytes & 3) {
  case 3: tail ^= rest[2] << 16; // fall through
  case 2: tail ^= rest[1] << 8;  // fall through
  case 1: hash ^= (tail ^ rest[0]) * 0x9e3779b1u;
  }
  return (hash ^ hash >> 16) * 0xc2b2ae3du;
}

uint32_t modular_checksum(const uint8_t *data, size_t length) {
  uint32_t low = 1, high = 0;
  while (length) {
    size_t run = length < 5552 ? length : 5552;
    for (size_t i = 0; i < run; i++) low += data[i], high += low;
    low %= 65521, high %= 65521, data += run, length -= run;
  }
  return high << 16 | low;
}

void scramble_keys(uint64_t *restrict out, const uint64_t *restrict keys, int count) {
  for (int i = 0; i < count; i++) {
    uint64_t x = keys[i] * 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 31) * 0xd6e8feb86659fd93u;
    out[i] = x ^ x >> 29;
  }
}

void bucket_indices(uint32_t *restrict out, const uint32_t *restrict keys, int count, uint32_t size) {
  for (int i = 0; i < count; i++) out[i] = (uint64_t)(keys[i] * 2654435761u) * size >> 32;
}

unsigned hamming_distance(const uint32_t *a, const uint32_t *b, int count) {
  unsigned distance = 0;
  for (int i = 0; i < count; i++) distance += __builtin_popcount(a[i] ^ b[i]);
  return distance;
}
