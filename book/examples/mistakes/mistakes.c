// One small kernel for each check, with the mistake that the check finds.
// build: mistakes.elf
#include <kscript.h>

// ANCHOR: bounds
KS_KERNEL void clear(float *z, int count) {
  for (int i = 0; i <= count; i++)
    z[i] = 0;
}
// ANCHOR_END: bounds

// ANCHOR: definedness
KS_LOCAL float tile[8];

KS_KERNEL void sum(const float *x, float *z) {
  ks_dma(tile, x, 6 * sizeof(float), 0);
  ks_dma_wait(0);
  float total = 0;
  for (int i = 0; i < 8; i++)
    total += tile[i];
  *z = total;
}
// ANCHOR_END: definedness

// ANCHOR: races
int partial[2];

KS_KERNEL void combine(int *z) {
  partial[ks_core_id()] = 1;
  if (ks_core_id() == 1)
    *z = partial[0] + partial[1];
}
// ANCHOR_END: races

// ANCHOR: deadlocks
KS_KERNEL void meet(int tiles) {
  for (int at = ks_core_id(); at < tiles; at += ks_core_count())
    ks_barrier();
}
// ANCHOR_END: deadlocks

// ANCHOR: numeric
KS_KERNEL void mean(const float *x, float *z, int count) {
  float total = 0;
  for (int i = 0; i < count; i++)
    total += x[i];
  float result = total / count;
  *z = result;
}
// ANCHOR_END: numeric

// ANCHOR: traces
KS_KERNEL void timed(int count) {
  TRACE_START(1);
  if (count == 0)
    return;
  TRACE_STOP(1);
}
// ANCHOR_END: traces

// ANCHOR: pointers
KS_KERNEL void shift(float *z, int count) {
  __builtin_memcpy(z + 1, z, (count - 1) * sizeof *z);
}
// ANCHOR_END: pointers
