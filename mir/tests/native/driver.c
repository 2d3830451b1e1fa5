// Reads cases from standard input, runs each, and writes back the result and the memory.
#include <stdint.h>

struct request {
  uint32_t function, bytes;
  uint64_t arguments[8];
};

// Each takes its function's arguments from the array, and leaves the result in the first element.
extern void (*const thunks[])(uint64_t *);

__attribute__((section(".arena"))) unsigned char arena[1 << 16];

// The function that some kernels call.
uint32_t observe(uint32_t ignored) { return 7; }

#if defined __aarch64__
enum { READ = 63, WRITE = 64, EXIT = 93 };
#define REGISTERS(each) each("x8", "x0", "x1", "x2", "svc 0")
#elif defined __hexagon__
enum { READ = 63, WRITE = 64, EXIT = 93 };
#define REGISTERS(each) each("r6", "r0", "r1", "r2", "trap0(#1)")
#elif defined __powerpc64__
enum { READ = 3, WRITE = 4, EXIT = 1 };
#define REGISTERS(each) each("r0", "r3", "r4", "r5", "sc")
#elif defined __riscv
enum { READ = 63, WRITE = 64, EXIT = 93 };
#define REGISTERS(each) each("a7", "a0", "a1", "a2", "ecall")
#elif defined __thumb__
enum { READ = 3, WRITE = 4, EXIT = 1 };
#define REGISTERS(each) each("r7", "r0", "r1", "r2", "svc 0")
#endif

#define SYSTEM_CALL(for_number, first, second, third, instruction)              \
  register long n __asm__(for_number) = number, a __asm__(first) = file;        \
  register long b __asm__(second) = (long)data, c __asm__(third) = bytes;       \
  __asm__ volatile(instruction : "+r"(n), "+r"(a), "+r"(b), "+r"(c)::"memory"); \
  return a;

__attribute__((noinline)) static long system_call(long number, long file, void *data, long bytes) {
  REGISTERS(SYSTEM_CALL)
}

static int transfer(long number, long file, void *data, long bytes) {
  for (long done; bytes > 0; bytes -= done, data = (char *)data + done)
    if ((done = system_call(number, file, data, bytes)) <= 0) return 0;
  return 1;
}

void _start(void) {
  static struct request request;
  while (transfer(READ, 0, &request, sizeof request) && transfer(READ, 0, arena, request.bytes)) {
    thunks[request.function](request.arguments);
    transfer(WRITE, 1, request.arguments, 8);
    transfer(WRITE, 1, arena, request.bytes);
  }
  system_call(EXIT, 0, 0, 0);
}
