// A barrier of relaxed atomics, which lacks a release and an acquire. With BUG there is no barrier at all.
#include <kscript.h>
int arrived, slot[2], sum[2];
KS_KERNEL void kernel(void) {
  int me = ks_core_id();
  slot[me] = me + 1;
#ifndef BUG
  __atomic_add_fetch(&arrived, 1, __ATOMIC_RELAXED);
  while (__atomic_load_n(&arrived, __ATOMIC_RELAXED) < 2) {}
#endif
  sum[me] = slot[1 - me];
}
