// A line overruns `table` through an outlined function. The finding's stack has that line and its caller.
int table[4];

__attribute__((naked)) void outlined(void) { __asm__("sw zero, 0(a0)\n jr t0"); }

#define CLEAR(address)                                              \
  do {                                                              \
    register int *a0 __asm__("a0") = address;                       \
    __asm__ volatile("jal t0, outlined" ::"r"(a0) : "t0", "memory"); \
  } while (0)

__attribute__((noinline)) void clear(int count) {
  CLEAR(table + count - 1);
  CLEAR(table + count);  // @bug
}

int main(int argc, char **argv) {
  clear(3 + argc);  // @caller
  return 0;
}
