// Kernels that end in each of the ways that a test case must weigh.
#include <kscript.h>
void exit(int);
int total;
KS_KERNEL void leaves(int code) { exit(code); }
KS_KERNEL void pauses(int count) {
  for (int i = 0; i < count; i++) swbrk();
}
KS_KERNEL void stores(int *p, int index) {
  p[index] = 1;
  total += index;
}
KS_KERNEL void faults(void) { *(volatile int *)0 = 1; }
