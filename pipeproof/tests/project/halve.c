// clang 22 miscompiles this for Hexagon: an epilog takes the carry of the wrong digit.
struct number {
  int length;
  unsigned *digits;
};

void halve(struct number *x, int times) {
  unsigned *digits = x->digits, carry = 0, mask = (1u << times) - 1;
  for (int i = x->length; i-- > 0;) {
    unsigned low = digits[i] & mask;
    digits[i] = digits[i] >> times | carry << (28 - times);
    carry = low;
  }
}
