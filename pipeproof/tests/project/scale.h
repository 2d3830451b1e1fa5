void scale(long n, float s, const float *restrict x, float *restrict y);
