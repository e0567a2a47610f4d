// Kernels that should give z[i] = 2 x[i] + 1 for 192 floats on four cores, and do not. After `//!` on the line that
// stores the first wrong value come that core, the pattern of the errors, and the loop variables then.
// build: wrong.elf
// build: wrong_optimised.elf -O2
// build: wrong_fixed.elf -O2 -DFIXED
#include <kscript.h>

#define KERNEL(name) KS_KERNEL void name(const float *x, float *z, int n)
#ifdef FIXED
#define OR(wrong, right) right
#else
#define OR(wrong, right) wrong
#endif

enum { TILE = 16 };
KS_LOCAL float in[TILE];
KS_LOCAL float out[TILE];
float shared[192];

#define EACH_TILE for (int at = ks_core_id() * TILE; at < n; at += ks_core_count() * TILE)
static void fetch(const float *from) { ks_dma(in, from, sizeof in, 0), ks_dma_wait(0); }
static void send(float *to) { ks_dma(to, out, sizeof out, 1), ks_dma_wait(1); }

KERNEL(one_core) {
  float bias = OR(ks_core_id() != 2, 1);
  for (int i = ks_core_id(); i < n; i += ks_core_count())
    z[i] = 2 * x[i] + bias;  //! 2 core i=2
}

KERNEL(wrong_index) {
  EACH_TILE {
    fetch(x + at);
    for (int i = 0; i < TILE; i++)
      out[i] = 2 * in[OR(i < TILE - 1 ? i : 0, i)] + 1;  //! 0 edge at=0 i=15
    send(z + at);
  }
}

KERNEL(missing_wait) {
  EACH_TILE {
    ks_dma(in, x + at, sizeof in, 0);
    ks_dma_wait(OR(at == 128 ? 2 : 0, 0));
    for (size_t done = 0, vl; done < TILE; done += vl) {
      vl = __riscv_vsetvl_e32m1(TILE - done);
      vfloat32m1_t doubled = __riscv_vfmul(__riscv_vle32_v_f32m1(in + done, vl), 2, vl);
      __riscv_vse32(out + done, __riscv_vfadd(doubled, 1, vl), vl);  //! 0 block at=128 done=0
    }
    send(z + at);
  }
}

KERNEL(stale_sum) {
  float sum = 1;
  for (int i = ks_core_id(); i < n; i += 4) {
    sum = OR(i == 101 ? sum : 1, 1);
    for (int k = 0; k < 2; k++) sum += x[i];
    z[i] = sum;  //! 1 - i=101
  }
}

static __attribute__((noinline)) void put(float *z, int where, float value) {
  z[where] = value;  //! 3 nth row=9 column=3
}

KERNEL(in_a_helper) {
  for (int row = 3 * ks_core_id(); row < 3 * ks_core_id() + 3; row++)
    for (int column = 0; column < n / 12; column++)
      put(z, row * 16 + column, OR(row >= 9 && column % 4 == 3 ? 0 : 2, 2) * x[row * 16 + column] + 1);
}

KERNEL(between_cores) {
  for (int i = 48 * ks_core_id(); i < 48 * ks_core_id() + n / 4; i++)
    shared[i] = 2 * x[i] + OR((i < 60 || i > 70), 1);  //! 1 block i=60
  ks_barrier();
  fetch(shared);
  for (int at = 48 * (3 - ks_core_id()); at < 48 * (4 - ks_core_id()); at += TILE) {
    fetch(shared + at);
    for (int i = 0; i < TILE; i++) out[i] = in[i];
    send(z + at);
  }
}

KERNEL(never_written) {
  for (int i = ks_core_id(); i < OR(n - 5, n); i += ks_core_count())
    z[i] = 2 * x[i] + 1;  //! 2 unwritten i=186
}

KERNEL(short_loop) {
  EACH_TILE {
    fetch(x + at);
    for (int i = 0; i < OR(TILE - 2, TILE); i++) out[i] = 2 * in[i] + 1;
    ks_dma(z + at, out, sizeof out, 1);  //! 0 edge at=0
    ks_dma_wait(1);
  }
}

KERNEL(overwritten) {
  for (int i = ks_core_id(); i < n; i += 4) z[i] = 2 * x[i] + 1;
  ks_barrier();
  for (int pad = OR(n - 3, n); pad < n && ks_core_id() == 3; pad++)
    z[pad] = -pad;  //! 3 tail pad=189
}

KERNEL(narrowed) {
  for (int i = ks_core_id(); i < n; i += 4) {
    OR(unsigned char, int) doubled = 2 * (int)x[i] + 1;
    z[i] = doubled;  //! 0 tail i=128
  }
}

// Right unless a core loses its turn in the middle of taking an index.
KERNEL(lost_update) {
  static volatile int next;
  for (int i; (i = OR(next++, __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED))) < n;) z[i] += 2 * x[i] + 1;
}

// Hangs if an arrival is lost.
KERNEL(stuck) {
  static volatile int arrived;
  for (int i = 0; i < 20; i++) arrived++;
  while (arrived < 20 * ks_core_count()) {
  }
}

// Right in any order: the cores take tiles as they come.
KERNEL(queue) {
  static int next;
  for (int at; (at = __atomic_fetch_add(&next, TILE, __ATOMIC_RELAXED)) < n;) {
    fetch(x + at);
    for (int i = 0; i < TILE; i++) out[i] = 1;
    // Unoptimised, each sum is stored on the way.
    for (int i = 0; i < TILE; i++)
      for (int k = 0; k < 2; k++) out[i] += OR(at == 160 && i == 5 ? 0 : in[i], in[i]);
    send(z + at);
  }
}

// Swaps the halves of `z`, which an earlier launch has filled.
KERNEL(rotate) {
  for (int i = ks_core_id(); i < n / 2; i += 4) {
    float low = z[i];
    __builtin_memmove(z + i, z + i + n / 2, sizeof *z + (n < 0));
    z[i + n / 2] = low;
  }
}
