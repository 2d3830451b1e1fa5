// Loops among the things that systems code surrounds them with.
#include <stdarg.h>
#include <stdint.h>

struct sample { int32_t gain, offset; int64_t total; };
struct node { struct node *next; int length; float *values; };

_Thread_local int calls;
extern volatile uint32_t device_port;
static const int16_t taps[8] = {3, -11, 42, 190, 190, 42, -11, 3};

void consume(const void *data, int bytes);
_Noreturn void fail(const char *why);

float with_assembly(int n, const float *restrict a, float *restrict b) {
  float sum = 0;
  __asm__ volatile("" ::: "memory");
  __asm__("" : "+r"(n));
  for (int i = 0; i < n; i++) sum += b[i] = a[i] * a[i] + 1;
  __asm__ volatile("nop" : : "r"(b) : "memory");
  return sum;
}

void publish(int n, int *restrict out, const int *restrict in, int *ready) {
  while (!__atomic_load_n(ready, __ATOMIC_ACQUIRE)) {}
  for (int i = 0; i < n; i++) out[i] = in[i] * in[i] * 7 + 3;
  __atomic_fetch_add(ready + 1, 1, __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  __atomic_store_n(ready, 0, __ATOMIC_RELEASE);
  calls++;
}

void feed_device(int n, const uint32_t *words, uint32_t key) {
  for (int i = 0; i < n; i++) device_port = words[i] * key + 1;
}

void filter_on_stack(int n, const int16_t *in) {
  if (n <= 0) fail("empty input");
  int32_t out[n];
  for (int i = 0; i < n; i++) out[i] = in[i] * taps[i & 7] + in[i + 1];
  consume(out, sizeof out);
}

struct sample by_value(struct sample s, int n, const int32_t *in) {
  for (int i = 0; i < n; i++) s.total += (int64_t)in[i] * s.gain + s.offset;
  return s;
}

float sum_of_arrays(int arrays, int n, ...) {
  va_list list;
  va_start(list, n);
  float sum = 0;
  while (arrays--) {
    const float *a = va_arg(list, const float *);
    for (int i = 0; i < n; i++) sum += a[i] * a[i];
  }
  va_end(list);
  return sum;
}

void visit(struct node *list, void (*done)(struct node *)) {
  for (struct node *node = list; node; node = node->next)
    for (int i = 0; i < node->length; i++) node->values[i] = node->values[i] * 0.75f + 2;
  done(list);
}

int interpret(const uint8_t *code, int n, const int *data) {
  static const void *const handlers[] = {&&stop, &&square, &&negate};
  int total = 0;
  goto *handlers[*code++];
square:
  for (int i = 0; i < n; i++) total += data[i] * data[i];
  goto *handlers[*code++];
negate:
  total = -total;
  goto *handlers[*code++];
stop:
  return total;
}
