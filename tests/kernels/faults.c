// One way to go wrong in each function.
// build: faults.elf
#include <kscript.h>

int missing(int);

KS_KERNEL void wild(int *to, long index) { to[index] = 1; }
KS_KERNEL int bottomless(int depth) { return bottomless(depth + 1) + 1; }
KS_KERNEL void unsupported(void) { __asm__ volatile(".option arch, +zkne\n aes64es a0, a0, a1"); }
KS_KERNEL int undefined(void) { return missing(1); }
KS_KERNEL void jump(void (*to)(void)) { to(); }
KS_KERNEL void spin(void) { for (;;) {} }
KS_KERNEL void insist(int value) { assert(value > 0); }
KS_KERNEL void stuck(void) { ks_wait(7); }

// The entry point, for runs that have no script.
int main(void) {
  printf("going\n");
  if (ks_core_count() > 1) wild(0, 4);
  return 3;
}
