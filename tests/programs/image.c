// Filters over eight-bit images, and over sixteen-bit audio.
#include <stdint.h>

struct image { uint8_t *pixels; int width, height, stride; };
struct colour { uint8_t red, green, blue; };

static inline int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }

void edge_strength(uint8_t *restrict out, const struct image *restrict in) {
  for (int y = 1; y < in->height - 1; y++) {
    const uint8_t *row = in->pixels + y * in->stride, *up = row - in->stride, *down = row + in->stride;
    for (int x = 1; x < in->width - 1; x++) {
      int across = up[x + 1] - up[x - 1] + 2 * (row[x + 1] - row[x - 1]) + down[x + 1] - down[x - 1];
      int along = down[x - 1] - up[x - 1] + 2 * (down[x] - up[x]) + down[x + 1] - up[x + 1];
      out[y * in->width + x] = clamp(__builtin_abs(across) + __builtin_abs(along), 0, 255);
    }
  }
}

void to_grey(uint8_t *restrict out, const struct colour *restrict in, int count) {
  for (int i = 0; i < count; i++) out[i] = (77 * in[i].red + 150 * in[i].green + 29 * in[i].blue) >> 8;
}

void box_blur_row(uint8_t *restrict out, const uint8_t *restrict in, int width, int radius) {
  unsigned sum = 0, scale = 65536 / (2 * radius + 1);
  for (int x = 0; x < 2 * radius; x++) sum += in[x];
  for (int x = radius; x < width - radius; x++) {
    sum += in[x + radius];
    out[x] = sum * scale >> 16;
    sum -= in[x - radius];
  }
}

void equalize(struct image *image) {
  uint32_t counts[256] = {0};
  uint8_t map[256], *pixels = image->pixels;
  int size = image->height * image->stride;
  for (int i = 0; i < size; i++) counts[pixels[i]]++;
  float scale = 255.0f / size;
  for (uint32_t level = 0, below = 0; level < 256; level++) map[level] = (below += counts[level]) * scale;
  for (int i = 0; i < size; i++) pixels[i] = map[pixels[i]];
}

void resample_row(uint8_t *restrict out, const uint8_t *restrict in, int width, uint32_t step) {
  for (uint32_t x = 0, at = 0; x < (uint32_t)width; x++, at += step) {
    unsigned weight = at >> 8 & 255;
    out[x] = (in[at >> 16] * (256 - weight) + in[(at >> 16) + 1] * weight) >> 8;
  }
}

void composite(uint8_t *restrict out, const uint8_t *a, const uint8_t *b, int count, int mode) {
  switch (mode) {
  case 0: for (int i = 0; i < count; i++) out[i] = a[i] * b[i] / 255; break;
  case 1: for (int i = 0; i < count; i++) out[i] = clamp(a[i] + b[i], 0, 255); break;
  case 2: for (int i = 0; i < count; i++) out[i] = a[i] > b[i] ? a[i] - b[i] : b[i] - a[i]; break;
  case 3: for (int i = 0; i < count; i++) out[i] = 255 - (255 - a[i]) * (255 - b[i]) / 255; break;
  case 4: for (int i = 0; i < count; i++) out[i] = (a[i] + b[i] + 1) / 2; break;
  case 6: for (int i = 0; i < count; i++) out[i] = a[i] < b[i] ? a[i] : b[i]; break;
  }
}

void mix_audio(int16_t *restrict out, const int16_t *left, const int16_t *right, int count, int pan) {
  for (int i = 0; i < count; i++)
    out[i] = clamp((left[i] * pan + right[i] * (32768 - pan)) >> 15, -32768, 32767);
}

void quantize(int16_t *restrict out, const float *restrict in, int count, float gain) {
  for (int i = 0; i < count; i++) out[i] = (int)(in[i] * gain + 0.5f);
}
