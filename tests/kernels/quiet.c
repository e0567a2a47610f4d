// Correct code that a checker could take for wrong. The tests run it as they run bugs.c.
// build: quiet.elf
// build: quiet_optimised.elf -O2
#include <kscript.h>
#include <stdatomic.h>

#define KERNEL(name) KS_KERNEL void name(const float *x, float *z, int n, int fixed)
#define INFINITY __builtin_inff()

KS_LOCAL float tile[64], copy[64];
KS_LOCAL char text[8];
int guarded, plain_lock, arrived, sense;
atomic_int lock, flag, next_ticket, serving;
volatile int polled, wants[2], turn;
char bytes[8];
float shared[8];

void *memcpy(void *, const void *, size_t);

static void fill(float *z, int n, float value) {
  if (ks_core_id() == 0)
    for (int i = 0; i < n; i++) z[i] = value;
}

// Long enough that another core's turn comes in between.
static void dawdle(int rounds) {
  for (volatile int round = 0; round < rounds; round++) {}
}

struct padded { char tag; double value; unsigned low : 3, high : 9; short last; };
KS_LOCAL struct padded kept[2];

KERNEL(struct_with_padding_is_copied) {
  struct padded first, second;
  first.tag = 1, first.value = x[2], first.high = 300, first.last = 4;
  memcpy(&second, &first, sizeof first);
  kept[0] = second;
  ks_dma(&kept[1], &kept[0], sizeof kept[0], 0);
  ks_dma_wait(0);
  if (kept[1].high == 300 && kept[1].tag) fill(z, n, kept[1].value + kept[1].last);
}

//: bytes=96
KS_KERNEL void struct_with_padding_is_an_output(const float *x, struct padded *out, int n, int fixed) {
  struct padded made;
  made.tag = 1, made.value = x[2], made.last = 4;
  for (int i = 0; i < 3; i++) memcpy(out + i, &made, sizeof made);
  out[3].tag = 2, out[3].value = 0, out[3].last = 1;
}

KERNEL(word_is_moved_with_a_defined_byte_between_undefined_ones) {
  union { long word; char bytes[8]; } mixed;
  mixed.bytes[4] = 1;
  __asm__("mv %0, %0; addi %0, %0, 0" : "+r"(mixed.word));
  if (mixed.bytes[4]) fill(z, n, 0);
}

KERNEL(tile_is_partly_filled) {
  ks_dma(tile, x, 40, 0);
  ks_dma_wait(0);
  __riscv_vse32(copy, __riscv_vfmul(__riscv_vle32_v_f32m8(tile, 64), 2, 64), 64);
  ks_dma(tile, copy, sizeof tile, 0);
  ks_dma_wait(0);
  fill(z, n, tile[9]);
}

KERNEL(fault_only_first_load_passes_the_end) {
  text[0] = 'o', text[1] = 'k', text[2] = 0;
  size_t vl;
  vuint8m8_t letters = __riscv_vle8ff_v_u8m8((uint8_t *)text, &vl, __riscv_vsetvlmax_e8m8());
  if (__riscv_vfirst(__riscv_vmseq(letters, 0, vl), vl) == 2) fill(z, n, 1);
}

KERNEL(masked_off_lanes_point_anywhere) {
  vuint32m2_t index = __riscv_vid_v_u32m2(16);
  vbool16_t few = __riscv_vmsltu(index, 4, 16);
  vuint32m2_t offsets = __riscv_vmerge(__riscv_vmv_v_x_u32m2(0x7654321, 16), __riscv_vsll(index, 2, 16), few, 16);
  vfloat32m2_t sum = __riscv_vfadd(few, __riscv_vluxei32(few, x, offsets, 16), __riscv_vle32(few, x + n - 4, 16), 16);
  fill(z, n, 0);
  __riscv_vse32(few, z + n - 4, sum, 16);
  __riscv_vse32(z, __riscv_vmerge(__riscv_vfmv_v_f_f32m2(0, 16), sum, few, 16), 16);
  z[20] = __riscv_vfmv_f(__riscv_vfredusum(few, sum, __riscv_vfmv_s_f_f32m1(0, 1), 16));
}

//: slack=16
KERNEL(over_read_stays_within_the_slack) {
  for (int at = 0; at < n; at += 8) __riscv_vse32(z + at, __riscv_vle32_v_f32m1(x + at, 8), n - at < 8 ? n - at : 8);
}

KERNEL(lanes_are_slid_gathered_and_compressed) {
  vfloat32m1_t low = __riscv_vle32_v_f32m1(x, 4), both = __riscv_vslideup(low, __riscv_vle32_v_f32m1(x + 8, 4), 4, 8);
  vbool32_t large = __riscv_vmfgt(both, 2.5f, 8);
  size_t count = __riscv_vcpop(large, 8);
  fill(z, n, __riscv_vfmv_f(__riscv_vrgather(low, 3, 8)));
  __riscv_vse32(z, __riscv_vcompress(both, large, 8), count);
  __riscv_vse32(z + 8, __riscv_vslidedown(low, 2, 8), 2);
}

//: cores=4
KERNEL(lock_of_acquire_and_release) {
  for (int round = 0; round < 20; round++) {
    do {
      while (atomic_load_explicit(&lock, memory_order_relaxed)) {}
    } while (atomic_exchange_explicit(&lock, 1, memory_order_acquire));
    guarded++;
    dawdle(100);
    atomic_store_explicit(&lock, 0, memory_order_release);
  }
  fill(z, n, 0);
}

atomic_flag byte_lock;
struct { _Atomic char held; char beside[3]; } crowded;

//: cores=3
KERNEL(lock_of_one_byte) {
  for (int round = 0; round < 10; round++) {
    while (atomic_flag_test_and_set_explicit(&byte_lock, memory_order_acquire)) {}
    guarded++;
    atomic_flag_clear_explicit(&byte_lock, memory_order_release);
    crowded.held++;
    crowded.beside[ks_core_id()] = round;
  }
  fill(z, n, 0);
}

//: cores=2
KERNEL(barrier_of_fences_is_polled_in_a_sum) {
  shared[ks_core_id()] = 1;
  __sync_synchronize();
  wants[ks_core_id()] = 1;
  for (int count = 0; count < 2;) count = wants[0] + wants[1];
  __sync_synchronize();
  fill(z, n, shared[1]);
}

//: cores=4
KERNEL(lock_of_tickets) {
  for (int round = 0; round < 10; round++) {
    int ticket = atomic_fetch_add_explicit(&next_ticket, 1, memory_order_relaxed);
    while (atomic_load_explicit(&serving, memory_order_acquire) != ticket) {}
    guarded++;
    atomic_store_explicit(&serving, ticket + 1, memory_order_release);
  }
  fill(z, n, 0);
}

//: cores=4
KERNEL(lock_of_reservations) {
  for (int round = 0, failed; round < 20; round++) {
    __asm__ volatile("1: lr.w.aq %0, (%1); bnez %0, 1b; sc.w %0, %2, (%1); bnez %0, 1b"
                     : "=&r"(failed) : "r"(&plain_lock), "r"(1) : "memory");
    guarded++;
    dawdle(100);
    __asm__ volatile("fence rw, w; sw zero, (%0)" : : "r"(&plain_lock) : "memory");
  }
  fill(z, n, 0);
}

//: cores=2
KERNEL(lock_of_fences_alone) {
  for (int round = 0, me = ks_core_id(); round < 20; round++) {
    wants[me] = 1;
    __sync_synchronize();
    turn = !me;
    __sync_synchronize();
    while (wants[!me] && turn != me) {}
    __sync_synchronize();
    guarded++;
    dawdle(100);
    __sync_synchronize();
    wants[me] = 0;
  }
  fill(z, n, 0);
}

//: cores=3
KERNEL(flag_of_fences) {
  if (ks_core_id() == 2) {
    shared[0] = x[1];
    atomic_thread_fence(memory_order_release);
    __atomic_store_n(&arrived, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&sense, 1, __ATOMIC_RELAXED);
    return;
  }
  while (!__atomic_load_n(ks_core_id() ? &arrived : &sense, __ATOMIC_RELAXED)) {}
  atomic_thread_fence(memory_order_acquire);
  fill(z, n, *(volatile float *)shared);
}

//: cores=4
KERNEL(barrier_of_atomics) {
  for (int round = 1; round <= 6; round++) {
    if (round % 2) shared[ks_core_id()] = round;
    else fill(z, n, shared[3] + shared[1]);
    if (__atomic_add_fetch(&arrived, 1, __ATOMIC_ACQ_REL) == ks_core_count()) {
      arrived = 0;
      __atomic_store_n(&sense, round, __ATOMIC_RELEASE);
    }
    while (__atomic_load_n(&sense, __ATOMIC_ACQUIRE) != round) {}
  }
}

//: cores=8
KERNEL(cores_write_neighbouring_bytes_and_read_one_input) {
  bytes[ks_core_id()] = x[5] + shared[0];
  for (int i = ks_core_id(); i < n; i += ks_core_count()) z[i] = x[5];
}

//: cores=4
KERNEL(each_core_has_its_own_local_memory) {
  ks_dma(tile, x + 25 * ks_core_id(), 100, 0);
  ks_dma_wait(0);
  tile[0] += 1;
  ks_dma(z + 25 * ks_core_id(), tile, 100, 0);
  ks_dma_wait(0);
}

//: cores=3
KERNEL(spare_cores_are_parked) {
  while (ks_core_id() == 1) __asm__ volatile("1: j 1b");
  while (ks_core_id() == 2) __asm__ volatile("1: wfi; j 1b");
  dawdle(20000);
  fill(z, n, 0);
}

//: cores=3
KERNEL(long_spin_is_ended) {
  if (ks_core_id() == 0) {
    dawdle(40000);
    polled = 1;
    atomic_store_explicit(&flag, 1, memory_order_relaxed);
  }
  while (ks_core_id() == 1 && !polled) {}
  while (!atomic_load_explicit(&flag, memory_order_relaxed)) {}
  fill(z, n, 0);
}

KERNEL(minus_infinity_is_deliberate) {
  vfloat32m1_t lanes = __riscv_vle32_v_f32m1(x, 8);
  // Lane 0 divides by zero, and is then replaced.
  vfloat32m1_t scores = __riscv_vfmerge(__riscv_vfrdiv(lanes, 1, 8), -INFINITY, __riscv_vmflt(lanes, 2, 8), 8);
  float top = __riscv_vfmv_f(__riscv_vfredmax(scores, __riscv_vfmv_s_f_f32m1(-INFINITY, 1), 8));
  volatile float floor = -INFINITY;
  fill(z, n, floor * 2 - top);
  __riscv_vse32(z, __riscv_vfsub(scores, top, 8), 8);
}

KERNEL(infinity_is_made_and_reaches_no_output) {
  volatile float large = 1e30f;
  fill(z, n, 1 / (1 + large * large));
}
