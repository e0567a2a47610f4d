// Everything that the schedule can affect: transfers, a barrier, flags, atomics, a data race and output.
// build: mix.elf
// build: mix_optimised.elf -O2
#include <kscript.h>
#include <stdatomic.h>

enum { TILE = 48 };

KS_LOCAL float tile[TILE];
KS_LOCAL int early;
atomic_int tickets;
volatile unsigned racy;

static __attribute__((noinline)) int depth(int n) { return n == 0 ? racy % 7 : depth(n - 1) * 3 + 1; }

static int take_ticket(void) {
  int seen = atomic_load(&tickets);
  while (!atomic_compare_exchange_weak(&tickets, &seen, seen + 1)) {
  }
  return seen;
}

static __attribute__((noinline)) void scale(float by) {
  for (size_t done = 0, vl; done < TILE; done += vl) {
    vl = __riscv_vsetvl_e32m2(TILE - done);
    __riscv_vse32(tile + done, __riscv_vfmul(__riscv_vle32_v_f32m2(tile + done, vl), by, vl), vl);
  }
}

KS_KERNEL int mix(float *data, int rounds) {
  int me = ks_core_id(), total = 0;
  for (int round = 0; round < rounds; round++) {
    ks_dma(tile, data + me * TILE, sizeof tile, 0);
    ks_dma(&early, &tickets, sizeof early, 1);
    ks_dma_wait(0);
    scale(1.0f + take_ticket() / 3.0f);
    for (int i = 0; i < 300; i++) racy = racy * 33 + me + early;
    total += depth(3);
    ks_barrier();
    ks_dma(data + (me + 1) % ks_core_count() * TILE, tile, sizeof tile, 1);
    ks_dma_wait(1);
    ks_signal(me);
    ks_wait((me + 1) % ks_core_count());
  }
  printf("core %d: %d %u\n", me, total, racy);
  return total;
}
