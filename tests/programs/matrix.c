// Dense and sparse linear algebra.
struct sparse { int rows; const int *starts, *columns; const float *values; };
struct point { float x, y, z; };

void multiply(int n, float *restrict c, const float *restrict a, const float *restrict b) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int cholesky(int n, double *a) {
  for (int j = 0; j < n; j++)
    for (int i = j; i < n; i++) {
      double rest = a[i * n + j];
      for (int k = 0; k < j; k++) rest -= a[i * n + k] * a[j * n + k];
      if (i == j && rest <= 0) return j + 1;
      a[i * n + j] = i == j ? __builtin_sqrt(rest) : rest / a[j * n + j];
    }
  return 0;
}

void sparse_times_vector(float *restrict y, const struct sparse *m, const float *restrict x) {
  for (int row = 0; row < m->rows; row++) {
    float sum = 0;
    for (int at = m->starts[row]; at < m->starts[row + 1]; at++) sum += m->values[at] * x[m->columns[at]];
    y[row] = sum;
  }
}

static inline float dot(int n, const float *a, const float *b) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

void report_progress(int step, float residual);

int conjugate_gradient(const struct sparse *m, float *restrict x, float *restrict r, float *restrict p,
                       float *restrict q, float tolerance) {
  int n = m->rows, step = 0;
  for (float residual = dot(n, r, r); residual > tolerance && step < 1000; step++) {
    sparse_times_vector(q, m, p);
    float along = residual / dot(n, p, q), previous = residual;
    for (int i = 0; i < n; i++) x[i] += along * p[i], r[i] -= along * q[i];
    residual = dot(n, r, r);
    for (int i = 0; i < n; i++) p[i] = r[i] + residual / previous * p[i];
    report_progress(step, residual);
  }
  return step;
}

void transform_points(struct point *restrict out, const struct point *restrict in, int n, const float m[restrict 12]) {
  for (int i = 0; i < n; i++) {
    out[i].x = m[0] * in[i].x + m[1] * in[i].y + m[2] * in[i].z + m[3];
    out[i].y = m[4] * in[i].x + m[5] * in[i].y + m[6] * in[i].z + m[7];
    out[i].z = m[8] * in[i].x + m[9] * in[i].y + m[10] * in[i].z + m[11];
  }
}

void relax(int n, float (*restrict next)[64], const float (*restrict grid)[64]) {
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < 63; j++)
      next[i][j] = 0.25f * (grid[i - 1][j] + grid[i + 1][j] + grid[i][j - 1] + grid[i][j + 1]);
}

// More arguments than any target passes in registers.
void combine(int n, float *restrict out, const float *a, const float *b, const float *c, long long skip,
             const float *d, double weight, const float *e, const float *f, short last) {
  for (int i = 0; i < n; i++) out[i] = (a[i] * b[i] + c[i] * d[i + skip]) * (float)weight + e[i] * f[last];
}
