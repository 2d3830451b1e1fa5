// Calls the function as compiled without the pipeliner and with it, and prints what differs.
// The exit status is 1 if anything does.

enum { WORDS = sizeof memory / sizeof *memory, MAX_PRINTED = 8 };

// What the code generator may call in place of a loop.
void *memset(void *to, int byte, __SIZE_TYPE__ size) {
  while (size--) ((volatile char *)to)[size] = byte;
  return to;
}
void *memcpy(void *to, const void *from, __SIZE_TYPE__ size) {
  while (size--) ((volatile char *)to)[size] = ((const char *)from)[size];
  return to;
}

static void set_up(void) {
  // What the witness leaves out is filled with floats between 1 and 2.
  for (unsigned i = 0; i < WORDS; i++) memory[i] = 0x3f800000 | (i + 1) * 2654435761u >> 9;
  witness();
}

int main(void) {
  static unsigned expected[WORDS];
  set_up();
  unsigned long long expected_result = call(before);
  for (int i = 0; i < WORDS; i++) expected[i] = memory[i];
  PRINT("the code without the pipeliner has returned\n");
  set_up();
  unsigned long long result = call(after);

  int differences = result != expected_result;
  if (differences) PRINT("result"), print_both(expected_result, result);
  for (int i = 0; i < WORDS; i++)
    if (memory[i] != expected[i] && differences++ < MAX_PRINTED)
      PRINT("memory["), print_hex(i), PRINT("]"), print_both(expected[i], memory[i]);
  if (differences > MAX_PRINTED) PRINT("and more\n");
  if (!differences) PRINT("no difference\n");
  return differences != 0;
}
