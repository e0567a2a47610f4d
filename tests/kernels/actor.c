// Acts out a list of steps, so that tests can make up multi-core programs without a compiler.
// build: actor.elf -O2
#include <kscript.h>

enum { READ, WRITE, TRANSFER, AWAIT, BARRIER, SIGNAL, WAIT, RELEASE, ACQUIRE };
struct step { uint8_t core, what, at, size, from, number; };

// A place is an offset into `global`, or from 128 on into `local`.
_Alignas(8) uint8_t global[32];
KS_LOCAL uint8_t local[32];
int flags[256];

static uint8_t *place(uint8_t at) { return at < 128 ? global + at : local + at - 128; }

KS_KERNEL void act(const struct step *steps, int count) {
  for (const struct step *step = steps; step < steps + count; step++) {
    if (step->core != ks_core_id() && step->what != BARRIER) continue;
    uint8_t *at = place(step->at);
    switch (step->what) {
      case READ:
        if (step->size == 1) (void)*(volatile uint8_t *)at;
        else if (step->size == 4) (void)*(volatile uint32_t *)at;
        else __asm__ volatile("vsetvli x0, %0, e8, m1, ta, ma; vle8.v v8, (%1)" : : "r"((long)step->size), "r"(at) : "v8", "vl", "vtype", "memory");
        break;
      case WRITE:
        if (step->size == 1) *(volatile uint8_t *)at = 1;
        else if (step->size == 4) *(volatile uint32_t *)at = 1;
        else __riscv_vse8(at, __riscv_vmv_v_x_u8m1(1, step->size), step->size);
        break;
      case TRANSFER: ks_dma(at, place(step->from), step->size, step->number); break;
      case AWAIT: ks_dma_wait(step->number); break;
      case BARRIER: ks_barrier(); break;
      case SIGNAL: ks_signal(step->number); break;
      case WAIT: ks_wait(step->number); break;
      case RELEASE: __atomic_store_n(flags + step->number, 1, __ATOMIC_RELEASE); break;
      case ACQUIRE: while (!__atomic_load_n(flags + step->number, __ATOMIC_ACQUIRE)) {}
    }
  }
}
