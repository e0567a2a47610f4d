// Kernels in which a hunt could overlook a fault.
#include <kscript.h>
volatile int level, total;
static void idle(int rounds) {
  for (volatile int i = 0; i < rounds; i++) {}
}
KS_KERNEL void dips(int rounds) {
  idle(rounds);
  level = -1;
  level = 0;
  idle(2 * rounds + 7);
}
KS_KERNEL void counts(int rounds, int last) {
  for (int i = 0; i < rounds; i++) total = i;
  total = last;
}
KS_KERNEL int returns(int value) { return value; }
KS_KERNEL void prints(int value) { printf("%d\n", value); }
void exit(int);
KS_KERNEL void exits(int code) { exit(code); }
