// All that a replay must repeat without doing it again: transfers, atomics, a race, hooks, standard input and output.
// build: journey.elf
// build: journey_optimised.elf -O2
#include <kscript.h>
#include <stdatomic.h>

enum { TILE = 24, READ = 63 };
#define PORT (*(volatile int *)0x50000000)

KS_LOCAL int tile[TILE];
atomic_int tickets;
volatile unsigned racy;

static __attribute__((noinline)) int from_outside(int me) {
  unsigned char letter = 0;
  ks__call4(READ, 0, (long)&letter, 1, 0);
  PORT = me;
  return letter + PORT;
}

KS_KERNEL void journey(int *data) {
  int me = ks_core_id();
  for (int round = 0; round < 3; round++) {
    ks_dma(tile, data + me * TILE, sizeof tile, 0);
    int extra = from_outside(me) + atomic_fetch_add(&tickets, 1);
    ks_dma_wait(0);
    for (int i = 0; i < TILE; i++) {
      racy = racy * 33 + me;
      tile[i] += extra + racy % 5;
    }
    ks_barrier();
    ks_dma(data + (me + 1) % ks_core_count() * TILE, tile, sizeof tile, 1);
    ks_dma_wait(1);
    ks_barrier();
    printf("%d: %d\n", me, tile[0]);
  }
  ks_dump_tensor("tile", tile, KS_I32, TILE);
}
