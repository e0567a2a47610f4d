// A race through a helper whose name holds "atomic".
#include <kscript.h>
int shared, seen;
static int nonatomic_scale(int v) { return v * 2; }
KS_KERNEL void kernel(void) {
  if (ks_core_id() == 0) shared = nonatomic_scale(21);
  else seen = nonatomic_scale(shared);
}
