// What cores do together: transfers, barriers, flags and output.
// build: cores.elf
#include <kscript.h>

KS_LOCAL int tile[4];
int mailbox, order[4], arrivals;

KS_KERNEL void twice(const int *x, int *z, bool waits) {
  int id = ks_core_id();
  ks_dma(tile, x + 4 * id, sizeof tile, 0);
  if (waits) ks_dma_wait(0);
  for (int i = 0; i < 4; i++)
    tile[i] *= 2;
  ks_barrier();
  ks_dma(z + 4 * id, tile, sizeof tile, 1);
  ks_dma_wait(1);
}

KS_KERNEL void identify(int *to) { to[ks_core_id()] = 100 * ks_core_type() + 10 * ks_core_count() + ks_core_id(); }

KS_KERNEL void relay(int signals) {
  if (ks_core_id() == 0) {
    ks_wait(3);
    printf("got %d\n", mailbox);
  } else if (ks_core_id() == 1) {
    mailbox = 42;
    if (signals) ks_signal(3);
  }
  if (ks_core_id() != 3 || signals) ks_barrier();
}

KS_KERNEL void report(int limit) {
  float halves[2] = {ks_core_id(), ks_core_id() + 0.5f};
  ks_dump_tensor("halves", halves, KS_F32, 2);
  ks_barrier();
  if (ks_core_id() == 1) swbrk();
  assert(ks_core_id() < limit);
}

KS_KERNEL void race(void) {
  for (volatile int i = 0; i < 3000; i++) {}
  order[__atomic_fetch_add(&arrivals, 1, __ATOMIC_RELAXED)] = ks_core_id();
}
