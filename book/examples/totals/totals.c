// build: totals.elf
// ANCHOR: kernel
#include <kscript.h>

enum { CORES = 4, TILE = 8 };
KS_LOCAL int tile[TILE];
int sums[CORES];

// Running totals of x, with a tile for each core.
KS_KERNEL void totals(const int *x, int *z) {
  int id = ks_core_id();
  ks_dma(tile, x + id * TILE, sizeof tile, 0);
  ks_dma_wait(0);
  for (int i = 1; i < TILE; i++) tile[i] += tile[i - 1];
  sums[id] = tile[TILE - 1];
  ks_barrier();

  int before = 0;
  for (int core = 0; core < id; core++) before += sums[core];
  for (int i = 0; i < TILE; i++) tile[i] += before;
  ks_dma(z + id * TILE, tile, sizeof tile, 1);
  ks_dma_wait(1);

  if (id > 0) ks_wait(id);  // the cores print in turn
  printf("core %d of %d: %d to %d\n", id, ks_core_count(), z[id * TILE], z[id * TILE + TILE - 1]);
  ks_signal(id + 1);
}

#ifdef KS_PORTABLE
struct buffers { int x[CORES * TILE], z[CORES * TILE]; };

static void entry(void *argument) {
  struct buffers *buffers = (struct buffers *)argument;
  totals(buffers->x, buffers->z);
}

int main(void) {
  static struct buffers buffers;
  for (int i = 0; i < CORES * TILE; i++) buffers.x[i] = i + 1;
  ks_launch(CORES, entry, &buffers);
}
#endif
// ANCHOR_END: kernel
