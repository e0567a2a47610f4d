// A kernel for each kind of bug, with a switch that fixes it. The tests read the comments: `//:` gives a kernel's
// options, `//!` marks the line of each finding with its kind, and `//?` the other place. Two lines with `//!?` may come in either order.
// build: bugs.elf
// build: bugs_optimised.elf -O2
#include <kscript.h>
#include <stdatomic.h>

// x is an input and z an output, of n = 100 floats each.
#define KERNEL(name) KS_KERNEL void name(const float *x, float *z, int n, int fixed)

enum { TILE = 32 };
KS_LOCAL float tile[TILE];
KS_LOCAL float halves[2][TILE];
float shared[100], partial[4];
int counter;
volatile int ticks, ready;
atomic_int go;

static int least(int a, int b) { return a < b ? a : b; }

static void fill(float *z, int n, float value) {
  if (ks_core_id() == 0)
    for (int i = 0; i < n; i++) z[i] = value;
}

static float total(vfloat32m1_t lanes, size_t vl) {
  return __riscv_vfmv_f(__riscv_vfredusum(lanes, __riscv_vfmv_s_f_f32m1(0, 1), vl));
}

KERNEL(last_tile_is_copied_whole) {
  for (int at = 0; at < n; at += TILE) {
    int left = least(TILE, n - at);
    ks_dma(tile, x + at, left * sizeof *x, 0);
    ks_dma_wait(0);
    ks_dma(z + at, tile, (fixed ? left : TILE) * sizeof *x, 0);  //! out-of-bounds
    ks_dma_wait(0);
  }
}

//: vlen=512
KERNEL(length_is_the_hardwares_maximum) {
  fill(z, n, 0);
  size_t vl = fixed ? 8 : __riscv_vsetvlmax_e32m1();
  __riscv_vse32(z + n - 8, __riscv_vfmv_v_f_f32m1(1, vl), vl);  //! out-of-bounds
}

KERNEL(index_overruns_a_local_array) {
  for (int i = 0; i < TILE + !fixed; i++) ((volatile float *)tile)[i] = x[i];  //! out-of-bounds
  fill(z, n, tile[3]);
}

KERNEL(index_underruns_a_global_array) {
  fill(z, n, ((volatile float *)partial)[fixed - 1]);  //! out-of-bounds
}

//: stop=fault
KERNEL(stack_overflows) {
  volatile char *frame = __builtin_alloca(fixed ? 1 << 20 : (8 << 20) + 4096);
  frame[0] = 1;  //! out-of-bounds
  fill(z, n, frame[0]);
}

//: stop=fault
KERNEL(transfer_leaves_its_page) {
  ks_dma(z, x, fixed ? n * sizeof *x : 8192, 0);  //! out-of-bounds
  ks_dma_wait(0);
}

KERNEL(gather_index_is_too_large) {
  vuint32m1_t offsets = __riscv_vmul(__riscv_vid_v_u32m1(8), fixed ? 4 : 60, 8);
  fill(z, n, total(__riscv_vluxei32(x, offsets, 8), 8));  //! out-of-bounds
}

KERNEL(store_lands_in_an_input) {
  fill(z, n, 0);
  (fixed ? z : (float *)x)[7] = 1;  //! read-only
}

KERNEL(transfer_lands_in_an_input) {
  fill(z, n, 0);
  ks_dma(fixed ? z : (float *)x, shared, 16, 0);  //! read-only
  ks_dma_wait(0);
}

KERNEL(vector_load_from_an_odd_address) {
  const float *from = (const float *)((const char *)x + (fixed ? 4 : 1));
  __riscv_vse32(shared, __riscv_vle32_v_f32m1(from, 8), 8);  //! misaligned
  fill(z, n, 0);
}

//: dma_alignment=16 stop=fault
KERNEL(transfer_is_off_its_alignment) {
  fill(z, n, 0);
  ks_dma(tile, x + (fixed ? 4 : 1), 16, 0);  //! misaligned
  ks_dma_wait(0);
}

KERNEL(sum_starts_from_local_memory) {
  if (fixed) tile[5] = 0;
  float sum = tile[5];  //?
  for (int i = 0; i < n; i++) sum += x[i];
  fill(z, n, 0);
  z[9] = sum;  //! uninitialized
}

//: only=optimised
KERNEL(accumulator_loses_its_tail) {
  size_t most = __riscv_vsetvlmax_e32m1();
  vfloat32m1_t sum = __riscv_vfmv_v_f_f32m1(0, most);
  for (size_t at = 0, vl; fixed && at < n; at += vl) {
    vl = __riscv_vsetvl_e32m1(n - at);
    sum = __riscv_vfadd_tu(sum, sum, __riscv_vle32_v_f32m1(x + at, vl), vl);
  }
  for (size_t at = 0, vl; !fixed && at < n; at += vl) {
    vl = __riscv_vsetvl_e32m1(n - at);
    sum = __riscv_vfadd(sum, __riscv_vle32_v_f32m1(x + at, vl), vl);  //?
  }
  fill(z, n, 0);
  z[0] = total(sum, most);  //! uninitialized
}

KERNEL(only_lane_0_is_zeroed) {
  vfloat32m1_t sum;
  if (fixed) sum = __riscv_vfmv_v_f_f32m1(x[0], 8);
  else sum = __riscv_vfmv_s_f_f32m1(x[0], 8);  //?
  fill(z, n, 0);
  __riscv_vse32(z, __riscv_vfadd(sum, __riscv_vle32_v_f32m1(x, 8), 8), 8);  //! uninitialized
}

KERNEL(masked_off_lanes_are_used) {
  vfloat32m1_t lanes = __riscv_vle32_v_f32m1(x, 8), doubled;
  vbool32_t large = __riscv_vmfgt(lanes, 3.5f, 8);
  if (fixed) doubled = __riscv_vfmul_mu(large, lanes, lanes, 2, 8);
  else doubled = __riscv_vfmul(large, lanes, 2, 8);  //?
  fill(z, n, 0);
  __riscv_vse32(z, doubled, 8);  //! uninitialized
}

KERNEL(undefined_value_decides_a_branch) {
  volatile int flags[4];
  flags[fixed ? 2 : 1] = 0;
  if (flags[2] == 7) ks_signal(1);  //! uninitialized
  fill(z, n, 0);
}

KERNEL(undefined_index_travels_by_transfer) {
  if (fixed) tile[0] = 0;
  ks_dma(halves, tile, sizeof tile, 0);  //?
  ks_dma_wait(0);
  int index = (int)halves[0][0];
  fill(z, n, x[index & 63]);  //! uninitialized
}

KERNEL(undefined_value_is_printed) {
  if (fixed) tile[1] = 0;
  printf("%f\n", tile[1]);  //! uninitialized
  fill(z, n, 0);
}

KERNEL(length_is_rounded_down) {
  for (size_t at = 0, end = fixed ? n : n / 8 * 8, vl; at < end; at += vl) {
    vl = __riscv_vsetvl_e32m1(end - at);
    __riscv_vse32(z + at, __riscv_vle32_v_f32m1(x + at, vl), vl);  //! unwritten
  }
}

//: cores=4
KERNEL(ranges_overlap_by_one) {
  int first = ks_core_id() * n / 4, end = least(first + n / 4 + !fixed, n);
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = first; i < end; i++) z[i] = x[i];  //! race
}

//: cores=4
KERNEL(partial_sum_is_read_with_no_barrier) {
  ((volatile float *)partial)[ks_core_id()] = x[ks_core_id()];  //!? race
  if (fixed) ks_barrier();
  fill(z, n, ks_core_id() == 0 ? ((volatile float *)partial)[3] : 0);  //!? race
}

//: cores=4
KERNEL(counter_is_not_atomic) {
  if (fixed) __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);
  else counter++;  //! race
  fill(z, n, 0);
}

//: cores=2
KERNEL(a_fence_is_no_lock) {
  atomic_thread_fence(memory_order_seq_cst);
  if (!fixed || ks_core_id() == 0) ticks++;  //! race
  fill(z, n, 0);
}

//: cores=4
KERNEL(work_is_taken_from_a_polled_counter) {
  for (int i; fixed && (i = atomic_fetch_add(&go, 1)) < n;) z[i] = x[i];
  while (!fixed && ticks++ < 1) {}  //! race
  if (!fixed) fill(z, n, 0);
}

//: cores=2
KERNEL(plain_sum_of_an_atomic) {
  if (!fixed || ks_core_id() == 0) counter += 1 + atomic_load_explicit(&go, memory_order_relaxed);  //! race
  fill(z, n, 0);
}

//: cores=2
KERNEL(counter_is_reset_with_no_barrier) {
  if (ks_core_id() == 0) counter = 0;  //!? race
  if (fixed) ks_barrier();
  if (ks_core_id() == 1) __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);  //!? race
  fill(z, n, 0);
}

//: cores=2
KERNEL(relaxed_flag_orders_nothing) {
  if (ks_core_id() == 1) {
    shared[0] = 1;  //?
    if (fixed) atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&go, 1, memory_order_relaxed);
    return;
  }
  while (!atomic_load_explicit(&go, memory_order_acquire)) {}
  fill(z, n, shared[0]);  //! race
}

//: cores=2
KERNEL(one_wait_for_two_items) {
  if (ks_core_id() == 1) {
    ks_signal(0);
    shared[1] = 1;  //!? race
    return ks_signal(0);
  }
  ks_wait(0);
  if (fixed) ks_wait(0);
  fill(z, n, shared[1]);  //!? race
}

KERNEL(tile_is_read_before_its_wait) {
  ks_dma(tile, x, sizeof tile, 0);  //?
  if (fixed) ks_dma_wait(0);
  fill(z, n, tile[4]);  //! dma-race
  ks_dma_wait(0);
}

KERNEL(wait_has_the_wrong_tag) {
  ks_dma(tile, x, sizeof tile, 2);  //?
  ks_dma_wait(fixed ? 2 : 1);
  __riscv_vse32(shared, __riscv_vle32_v_f32m1(tile, 8), 8);  //! dma-race
  fill(z, n, shared[0]);
  ks_dma_wait(2);
}

KERNEL(double_buffer_is_refilled_too_soon) {
  for (int round = 0; round < 4; round++) {
    int half = round % 2;
    if (fixed) ks_dma_wait(2 + half);
    ks_dma(halves[half], x + 25 * round, 100, half);  //! dma-race
    ks_dma_wait(half);
    ks_dma(z + 25 * round, halves[half], 100, 2 + half);  //?
  }
  ks_dma_wait(2);
  ks_dma_wait(3);
}

//: cores=2
KERNEL(barrier_is_passed_with_a_transfer_in_flight) {
  if (ks_core_id() == 1) ks_dma(shared, x, 64, 0);  //?
  if (fixed) ks_dma_wait(0);
  ks_barrier();
  ks_dma_wait(0);
  fill(z, n, shared[2]);  //! dma-race
}

//: cores=2
KERNEL(signal_is_given_with_a_transfer_in_flight) {
  if (ks_core_id() == 1) {
    ks_dma(shared, x, 64, 0);  //?
    if (fixed) ks_dma_wait(0);
    ks_signal(3);
    return ks_dma_wait(0);
  }
  ks_wait(3);
  fill(z, n, shared[2]);  //! dma-race
}

KERNEL(returns_with_a_transfer_in_flight) {
  ks_dma(z, x, n * sizeof *x, 5);  //! dma-pending
  if (fixed) ks_dma_wait(5);
}

//: cores=3 stop=deadlock
KERNEL(one_core_skips_a_barrier) {
  fill(z, n, 0);
  if (fixed || ks_core_id() != 1) ks_barrier();  //! deadlock
}

//: cores=3 stop=deadlock
KERNEL(two_cores_wait_for_one_signal) {
  fill(z, n, 0);
  for (int signals = 0; ks_core_id() == 0 && signals <= fixed; signals++) ks_signal(9);
  if (ks_core_id() != 0) ks_wait(9);  //! deadlock
}

//: cores=3 stop=deadlock
KERNEL(every_core_spins) {
  fill(z, n, 0);
  if (fixed && ks_core_id() == 2) atomic_store(&go, 1);
  while (!atomic_load(&go)) {}  //! deadlock
}

//: cores=2 stop=deadlock
KERNEL(lock_is_never_released) {
  fill(z, n, 0);
  while (atomic_exchange(&go, 1)) {}  //! deadlock
  if (fixed) atomic_store(&go, 0);
}

KERNEL(half_precision_sum_overflows) {
  _Float16 sum = 0, scale = fixed ? 1 : 100;
  for (int i = 0; i < n; i++) {
    volatile _Float16 term = scale * (_Float16)x[i];
    sum += term;  //! numeric
  }
  fill(z, n, 0);
  z[1] = sum;  //?
}

KERNEL(lane_divides_zero_by_zero) {
  vfloat32m1_t lanes = __riscv_vfadd(__riscv_vle32_v_f32m1(x, 8), (float)fixed, 8);
  vfloat32m1_t ratio = __riscv_vfdiv(lanes, lanes, 8);  //! numeric
  __riscv_vse32(tile, __riscv_vfmul(__riscv_vfslide1up(ratio, 0, 8), 2, 8), 8);
  fill(z, n, 0);
  ks_dma(z, tile, 32, 0);  //?
  ks_dma_wait(0);
}

KERNEL(range_is_never_stopped) {
  TRACE_START(4);  //! unpaired-trace
  fill(z, n, 0);
  if (fixed) TRACE_STOP(KS_PIPE_VECTOR, 4);
}

//: cores=2
KERNEL(range_is_never_started) {
  if (fixed) TRACE_START(4);
  fill(z, n, 0);
  TRACE_STOP(4);  //! unpaired-trace
}

// When fixed, an infinity that is meant takes the register of the one that was not.
KERNEL(lane_divides_by_zero_in_a_later_round) {
  fill(z, n, 0);
  for (int lane = 0; lane < 8; lane++) halves[0][lane] = __builtin_inff();
  for (int round = 0; round < n / 25; round++) {
    __riscv_vse32(tile, __riscv_vfdiv(__riscv_vle32_v_f32m1(x + 1, 8), (float)(round - 2), 8), 8);  //! numeric
    __riscv_vse32(z + 8 * round, __riscv_vle32_v_f32m1(fixed ? halves[0] : tile, 8), 8);  //?
  }
}
