// Calls the function as compiled without the pipeliner and with it, and prints what differs.
// The exit status is 1 if anything does. No C library is needed.

void emit(int descriptor, const char *text, unsigned long length);

// write(2), and an entry point that exits with what main returns.
#if defined __aarch64__
#define EMIT "mov x8, 64; svc 0; ret"
#define START "bl main; mov x8, 93; svc 0"
#elif defined __hexagon__
#define EMIT "r6 = #64\n trap0(#1)\n jumpr r31"
#define START "call main\n r6 = #93\n trap0(#1)"
#elif defined __powerpc64__
#define EMIT "li 0, 4; sc; blr"
#define START "lis 2, .TOC.@ha; addi 2, 2, .TOC.@l; stdu 1, -64(1); bl main; nop; li 0, 1; sc"
#elif defined __riscv
#define EMIT "li a7, 64; ecall; ret"
#define START "call main; li a7, 93; ecall"
#elif defined __thumb__
#define EMIT "push {r7, lr}; movs r7, 4; svc 0; pop {r7, pc}"
#define START "bl main; movs r7, 1; svc 0"
#endif
#define FUNCTION(name, code) \
  __asm__(".text\n.p2align 2\n.globl " name "\n.type " name ", %function\n" name ":\n" code)
FUNCTION("emit", EMIT);
FUNCTION("_start", START);

#define PRINT(literal) emit(1, literal, sizeof literal - 1)

static void print_hex(unsigned long long number) {
  char text[18], *start = text + sizeof text;
  do *--start = "0123456789abcdef"[number & 15];
  while (number >>= 4);
  *--start = 'x', *--start = '0';
  emit(1, start, text + sizeof text - start);
}

static void print_both(unsigned long long expected, unsigned long long actual) {
  PRINT(": without the pipeliner "), print_hex(expected);
  PRINT(", with it "), print_hex(actual), PRINT("\n");
}

enum { CELLS = sizeof initial / sizeof *initial };

int main(void) {
  static cell expected[CELLS];
  for (int i = 0; i < CELLS; i++) memory[i] = initial[i];
  bits expected_result = call(before);
  for (int i = 0; i < CELLS; i++) expected[i] = memory[i], memory[i] = initial[i];
  PRINT("the code without the pipeliner has returned\n");
  bits result = call(after);

  int differs = result != expected_result;
  if (differs) PRINT("result"), print_both(expected_result, result);
  for (int i = 0; i < CELLS; i++)
    if (memory[i] != expected[i]) {
      PRINT("memory["), print_hex(i), PRINT("]"), print_both(expected[i], memory[i]);
      differs = 1;
    }
  if (!differs) PRINT("no difference\n");
  return differs;
}
