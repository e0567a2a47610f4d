// Every way to move a number without changing it. Each kernel fills z[0..32) with elements of x[0..128).
// build: moves.elf
// build: moves_optimised.elf -O2
// build: moves32.elf -O1 --target=riscv32 -march=rv32gcv -mabi=ilp32d
#include <kscript.h>
#include <stdatomic.h>

#define KERNEL(name) KS_KERNEL void name(const int *x, int *z)
#define VECTOR(name, result) \
  KERNEL(name) { \
    vint32m4_t a = __riscv_vle32_v_i32m4(x, N), b = __riscv_vle32_v_i32m4(x + N, N); \
    vuint32m4_t lanes = __riscv_vid_v_u32m4(N), shuffled = __riscv_vand(__riscv_vmul(lanes, 7, N), N - 1, N); \
    vbool8_t odd = __riscv_vmsne(__riscv_vand(lanes, 1, N), 0, N); \
    (void)a, (void)b, (void)shuffled, (void)odd; \
    __riscv_vse32(z, result, N); \
  }

enum { N = 32 };
KS_LOCAL int tile[2 * N];
KS_LOCAL int second[N];
int shared[N];

VECTOR(slide_up, __riscv_vslideup(a, b, 5, N))
VECTOR(slide_down, __riscv_vslidedown_tu(a, b, 3, N - 3))
VECTOR(slide_one, __riscv_vslide1down(__riscv_vslide1up(__riscv_vslide1up(a, x[99], N), x[98], N), x[97], N))
VECTOR(gather, __riscv_vrgather(a, shuffled, N))
VECTOR(gather_one, __riscv_vrgather(a, (size_t)9, N))
VECTOR(compress, __riscv_vcompress_tu(a, b, odd, N))
VECTOR(merge, __riscv_vmerge(__riscv_vmerge(a, b, odd, N), x[100], __riscv_vmseq(lanes, 4, N), N))
VECTOR(splat, __riscv_vmv_s_tu(__riscv_vmv_v_x_i32m4(__riscv_vmv_x(b), N), x[77], N))
VECTOR(masked_load, __riscv_vle32_mu(odd, a, x + 64, N))
VECTOR(strided_load, __riscv_vlse32_v_i32m4(x + 127, -12, N))
VECTOR(indexed_load, __riscv_vluxei32(x, __riscv_vsll(shuffled, 3, N), N))
VECTOR(segment_load, __riscv_vget_i32m4(__riscv_vlseg2e32_v_i32m4x2(x, N), 1))
VECTOR(as_bytes, __riscv_vreinterpret_i32m4(__riscv_vle8_v_i8m4((const int8_t *)(x + 3), 4 * N)))

KERNEL(scatter) {
  vuint32m4_t halves = __riscv_vsll(__riscv_vsrl(__riscv_vid_v_u32m4(N), 1, N), 2, N);
  __riscv_vsoxei32(z, halves, __riscv_vle32_v_i32m4(x, N), N);
  __riscv_vsseg2e32(z + N / 2, __riscv_vcreate_v_i32m1x2(__riscv_vle32_v_i32m1(x + 40, 8), __riscv_vle32_v_i32m1(x + 90, 8)), 8);
}

static __attribute__((noinline)) float pass(long unused, float value) { return value; }

KERNEL(calls) {
  for (int i = 0; i < N; i++) {
    union { int whole; float real; } word = {x[(i * 5) % 128]};
    word.real = pass(i, word.real);
    z[i] = word.whole;
  }
}

KERNEL(swaps) {
  for (int i = 0; i <= N; i++) {
    int old = atomic_exchange((atomic_int *)shared, x[i]);
    if (i > 0) z[i - 1] = old;
  }
}

KERNEL(copies) {
  __builtin_memcpy(tile, x + 1, sizeof tile);
  __builtin_memmove(tile + 2, tile, N * sizeof *tile);
  __builtin_memcpy(z, tile + 1, N * sizeof *z);
}

KERNEL(transfers) {
  ks_dma_2d(tile, 32, x, 64, 32, 8, 0);
  ks_dma(second, x + 9, sizeof second, 0);
  ks_dma_wait(0);
  // These land together, in an order that the seed decides, and each reads what another writes.
  ks_dma(second, tile, sizeof second, 1);
  ks_dma(z, second, sizeof second, 1);
  ks_dma(tile, x + 64, sizeof tile, 1);
  ks_dma_wait(1);
}

// On several cores, each with its own `tile`.
KERNEL(relay) {
  int me = ks_core_id(), cores = ks_core_count();
  ks_dma(tile, x + 20 * me, sizeof tile, 0);
  ks_dma_wait(0);
  for (int i = me; i < N; i += cores) shared[i] = tile[i];
  ks_barrier();
  for (int i = me; i < N; i += cores) z[i] = shared[N - 1 - i];
}

// z[i] is 3 x[i] + x[i + 32], and z[0] the sum of those.
KERNEL(arithmetic) {
  vint32m4_t sums = __riscv_vmacc(__riscv_vle32_v_i32m4(x + N, N), 3, __riscv_vle32_v_i32m4(x, N), N);
  __riscv_vse32(z, sums, N);
  z[0] = __riscv_vmv_x(__riscv_vredsum(sums, __riscv_vmv_s_x_i32m1(0, 1), N));
}
