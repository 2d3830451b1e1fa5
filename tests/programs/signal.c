// Audio and sensor processing.
#include <stdint.h>

struct complex { float re, im; };

void apply_window(float *restrict out, const int16_t *in, const float *window, int n) {
  for (int i = 0; i < n; i++) out[i] = in[i] * (1.0f / 32768) * window[i];
}

void power_spectrum(float *restrict out, const struct complex *bins, int n, float scale) {
  for (int i = 0; i < n; i++) out[i] = (bins[i].re * bins[i].re + bins[i].im * bins[i].im) * scale;
}

void magnitudes(float *restrict out, const struct complex *bins, int n) {
  for (int i = 0; i < n; i++) out[i] = __builtin_sqrtf(bins[i].re * bins[i].re + bins[i].im * bins[i].im);
}

void crossfade(float *restrict out, const float *from, const float *to, int n) {
  float step = 1.0f / n;
  for (int i = 0; i < n; i++) out[i] = from[i] + (to[i] - from[i]) * (i * step);
}

void soft_clip(float *restrict out, const float *in, int n) {
  for (int i = 0; i < n; i++) out[i] = in[i] * (27 + in[i] * in[i]) / (27 + 9 * in[i] * in[i]);
}

float standardize(float *restrict out, const float *in, int n) {
  float mean = 0, spread = 0;
  for (int i = 0; i < n; i++) mean += in[i] / n;
  for (int i = 0; i < n; i++) spread += (in[i] - mean) * (in[i] - mean);
  for (int i = 0; i < n; i++) out[i] = (in[i] - mean) / spread;
  return spread;
}

void calibrate(double *restrict kelvin, const uint16_t *counts, int n, const double fit[restrict 3]) {
  for (int i = 0; i < n; i++) kelvin[i] = (fit[2] * counts[i] + fit[1]) * counts[i] + fit[0];
}

void mid_and_side(float *restrict mid, float *restrict side, const float *stereo, int n, float width) {
  for (int i = 0; i < n; i++) {
    mid[i] = (stereo[2 * i] + stereo[2 * i + 1]) * 0.5f;
    side[i] = (stereo[2 * i] - stereo[2 * i + 1]) * width;
  }
}

float envelope(float *restrict out, const float *in, int n, float level, float decay) {
  for (int i = 0; i < n; i++) out[i] = level = level * decay + __builtin_fabsf(in[i]) * (1 - decay);
  return level;
}

void wiener_gains(float *restrict gains, const float *power, const float *noise, int n) {
  for (int i = 0; i < n; i++) gains[i] = power[i] / (power[i] + noise[i]);
}
