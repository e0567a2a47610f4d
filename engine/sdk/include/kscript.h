// The device, for kernels in C11 or C++17. Build with `kscript cc`.
// With -DKS_PORTABLE -pthread, the host's compiler builds the same kernel as its CPU twin: see ks_launch.
#ifndef KSCRIPT_H
#define KSCRIPT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#ifdef __riscv_vector
#include <riscv_vector.h>
#endif

#ifdef __cplusplus
#define KS__C_LINKAGE extern "C"
#else
#define KS__C_LINKAGE
#endif

// The element types of ks_dump_tensor.
enum ks_dtype { KS_I8, KS_I16, KS_I32, KS_I64, KS_U8, KS_U16, KS_U32, KS_U64, KS_F16 = 9, KS_F32, KS_F64, KS_BF16 = 13 };

// The pipes that a trace mark can name.
enum ks_pipe { KS_PIPE_SCALAR, KS_PIPE_VECTOR, KS_PIPE_DMA_IN, KS_PIPE_DMA_OUT };

#ifndef KS_PORTABLE

// Marks a function that scripts launch by its plain name.
#define KS_KERNEL KS__C_LINKAGE __attribute__((used, noinline))

// Gives each core its own copy of a variable, in local memory. It is undefined at launch, so it takes no initialiser.
// A section for each variable lets the linker put gaps between them, and `used` keeps one that only DMA writes.
// The name gives the section no contents, as `.bss` would, but no linker merges it with the shared variables.
#define KS_LOCAL KS__LOCAL(__COUNTER__)
#define KS__LOCAL(number) KS__LOCAL_IN(number)
#define KS__LOCAL_IN(number) __attribute__((used, section(".llvm.linkonce.b.ks_local." #number)))

// The device's calls are `ecall`s with one of these in a7.
enum ks__call {
  KS__CORE_ID = 0x7000,
  KS__CORE_COUNT,
  KS__CORE_TYPE,
  KS__DMA,
  KS__DMA_WAIT,
  KS__BARRIER,
  KS__SIGNAL,
  KS__WAIT,
  KS__PRINTF,
  KS__ASSERT,
  KS__DUMP,
  KS__TRACE,
  KS__UNDEFINED,
};

// With no debug information of its own, a call belongs to the kernel's line, and stepping never enters this file.
#define KS__INLINE static inline __attribute__((always_inline, nodebug, unused))

KS__INLINE long ks__query(long number) {
  register long a0 __asm__("a0");
  register long a7 __asm__("a7") = number;
  __asm__("ecall" : "=r"(a0) : "r"(a7));
  return a0;
}

KS__INLINE long ks__call1(long number, long first) {
  register long a0 __asm__("a0") = first;
  register long a7 __asm__("a7") = number;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a7) : "memory");
  return a0;
}

KS__INLINE long ks__call4(long number, long first, long second, long third, long fourth) {
  register long a0 __asm__("a0") = first;
  register long a1 __asm__("a1") = second;
  register long a2 __asm__("a2") = third;
  register long a3 __asm__("a3") = fourth;
  register long a7 __asm__("a7") = number;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a7) : "memory");
  return a0;
}

// This core's number within the launch, from 0.
KS__INLINE int ks_core_id(void) { return (int)ks__query(KS__CORE_ID); }

// The number of cores in the launch.
KS__INLINE int ks_core_count(void) { return (int)ks__query(KS__CORE_COUNT); }

// The index of this core's group.
KS__INLINE int ks_core_type(void) { return (int)ks__query(KS__CORE_TYPE); }

// Starts a copy of `rows` rows. Strides are in bytes, and tags are 0 to 31. Transfers are not ordered among themselves.
KS__INLINE void ks_dma_2d(volatile void *to, ptrdiff_t to_stride, const volatile void *from, ptrdiff_t from_stride,
                          size_t row_bytes, size_t rows, int tag) {
  register long a0 __asm__("a0") = (long)to;
  register long a1 __asm__("a1") = to_stride;
  register long a2 __asm__("a2") = (long)from;
  register long a3 __asm__("a3") = from_stride;
  register long a4 __asm__("a4") = (long)row_bytes;
  register long a5 __asm__("a5") = (long)rows;
  register long a6 __asm__("a6") = tag;
  register long a7 __asm__("a7") = KS__DMA;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a6), "r"(a7) : "memory");
}

// Starts a copy.
KS__INLINE void ks_dma(volatile void *to, const volatile void *from, size_t bytes, int tag) {
  ks_dma_2d(to, 0, from, 0, bytes, 1, tag);
}

// Waits for this core's transfers with that tag.
KS__INLINE void ks_dma_wait(int tag) { ks__call1(KS__DMA_WAIT, tag); }

// Waits for every core of the launch. It does not wait for DMA.
KS__INLINE void ks_barrier(void) { ks__call1(KS__BARRIER, 0); }

// Adds one to a flag. Flags are 0 to 255, and all cores share them.
KS__INLINE void ks_signal(int flag) { ks__call1(KS__SIGNAL, flag); }

// Waits until a flag is above zero, and takes one from it.
KS__INLINE void ks_wait(int flag) { ks__call1(KS__WAIT, flag); }

// Hands a copy of `count` elements to the script, which gets it from dbg:dumps().
KS__INLINE void ks_dump_tensor(const char *label, const volatile void *data, enum ks_dtype dtype, size_t count) {
  ks__call4(KS__DUMP, (long)label, (long)data, dtype, (long)count);
}

// A breakpoint in the source. The hint before the `ebreak` does nothing, and tells it from GCC's __builtin_trap().
KS__INLINE void swbrk(void) { __asm__ volatile("slti zero, zero, 0x6b\n\tebreak" ::: "memory"); }

// One call's output is never interleaved with another core's.
KS__C_LINKAGE int printf(const char *__restrict format, ...) __attribute__((format(printf, 1, 2)));

KS__INLINE __attribute__((noreturn)) void ks__assert_failed(const char *condition) {
  for (;;) ks__call1(KS__ASSERT, (long)condition);
}

#define KS__ASSERT_FAILED(condition) ks__assert_failed(condition)
#define KS__MARK_ON(start, pipe, id) ((void)ks__call4(KS__TRACE, start, pipe, id, 0))

#else  // The CPU twin: the same names, with a thread for each core.

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#define KS__THREAD_LOCAL thread_local
#define KS__NORETURN [[noreturn]]
#else
#define KS__THREAD_LOCAL _Thread_local
#define KS__NORETURN _Noreturn
#endif

#ifdef __GNUC__
#define KS_KERNEL KS__C_LINKAGE __attribute__((noinline))
#define KS_LOCAL KS__THREAD_LOCAL __attribute__((aligned(64)))
#else
#define KS_KERNEL KS__C_LINKAGE
#define KS_LOCAL KS__THREAD_LOCAL
#endif

enum { KS__TAGS = 32, KS__FLAGS = 256 };

struct ks__transfer {
  struct ks__transfer *older;
  char *to;
  const char *from;
  ptrdiff_t to_stride, from_stride;
  size_t row_bytes, rows;
};

// What the cores of a launch share. `lock` guards all that changes.
struct ks__launch {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  void (*entry)(void *);
  void *argument;
  // A core that wakes another counts it as running, so that none running means a deadlock or the end.
  int cores, running, done, at_barrier;
  uint64_t barriers, signals[KS__FLAGS], waits[KS__FLAGS];
};

struct ks__core {
  struct ks__launch *launch;
  int id, type;
  struct ks__transfer *in_flight[KS__TAGS];
  // Outside a launch, a thread is the only core, and so has the flags to itself.
  uint64_t own_flags[KS__FLAGS];
};

// Every translation unit must see the same one. Without weak symbols, exactly one of them defines KS_DEFINE_STATE.
#ifdef __cplusplus
extern "C" {
#endif
extern KS__THREAD_LOCAL struct ks__core ks__self;
#if defined(__GNUC__)
KS__THREAD_LOCAL struct ks__core ks__self __attribute__((weak));
#elif defined(KS_DEFINE_STATE)
KS__THREAD_LOCAL struct ks__core ks__self;
#endif
#ifdef __cplusplus
}
#endif

// Aborts, so that a debugger stops with the kernel's frames in view.
KS__NORETURN static inline void ks__fail(const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fflush(stdout);
  fprintf(stderr, "core %d: %s\n", ks__self.id, message);
  abort();
}

static inline void *ks__allocate(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory) ks__fail("out of memory");
  return memory;
}

static inline void ks__check_range(const char *what, int value, int count) {
  if (value < 0 || value >= count) ks__fail("the %s is %d, but must be 0 to %d", what, value, count - 1);
}

static inline int ks_core_id(void) { return ks__self.id; }
static inline int ks_core_count(void) { return ks__self.launch ? ks__self.launch->cores : 1; }
static inline int ks_core_type(void) { return ks__self.type; }

// The copy is put off until its wait, as with the device's seed 0, so that a missing wait shows here too.
static inline void ks_dma_2d(volatile void *to, ptrdiff_t to_stride, const volatile void *from, ptrdiff_t from_stride,
                             size_t row_bytes, size_t rows, int tag) {
  ks__check_range("DMA tag", tag, KS__TAGS);
  struct ks__transfer transfer = {
      ks__self.in_flight[tag], (char *)(uintptr_t)to, (const char *)(uintptr_t)from, to_stride, from_stride, row_bytes,
      row_bytes ? rows : 0};
  ks__self.in_flight[tag] = (struct ks__transfer *)ks__allocate(1, sizeof transfer);
  *ks__self.in_flight[tag] = transfer;
}

static inline void ks_dma(volatile void *to, const volatile void *from, size_t bytes, int tag) {
  ks_dma_2d(to, 0, from, 0, bytes, 1, tag);
}

static inline void ks_dma_wait(int tag) {
  ks__check_range("DMA tag", tag, KS__TAGS);
  while (ks__self.in_flight[tag]) {
    struct ks__transfer *newest = ks__self.in_flight[tag];
    for (ptrdiff_t row = 0; (size_t)row < newest->rows; row++)
      memmove(newest->to + row * newest->to_stride, newest->from + row * newest->from_stride, newest->row_bytes);
    ks__self.in_flight[tag] = newest->older;
    free(newest);
  }
}

static inline void ks__stop_running(struct ks__launch *launch) {
  if (--launch->running == 0 && launch->done < launch->cores)
    ks__fail("deadlock: %d at the barrier, %d waiting for a flag and %d done", launch->at_barrier,
             launch->cores - launch->at_barrier - launch->done, launch->done);
}

static inline void ks_barrier(void) {
  struct ks__launch *launch = ks__self.launch;
  if (!launch) return;
  pthread_mutex_lock(&launch->lock);
  uint64_t passed = launch->barriers;
  if (++launch->at_barrier == launch->cores) {
    launch->at_barrier = 0;
    launch->running = launch->cores;
    launch->barriers++;
    pthread_cond_broadcast(&launch->changed);
  } else {
    ks__stop_running(launch);
    while (launch->barriers == passed) pthread_cond_wait(&launch->changed, &launch->lock);
  }
  pthread_mutex_unlock(&launch->lock);
}

static inline void ks_signal(int flag) {
  struct ks__launch *launch = ks__self.launch;
  ks__check_range("flag", flag, KS__FLAGS);
  if (!launch) {
    ks__self.own_flags[flag]++;
    return;
  }
  pthread_mutex_lock(&launch->lock);
  if (launch->signals[flag]++ < launch->waits[flag]) {
    launch->running++;
    pthread_cond_broadcast(&launch->changed);
  }
  pthread_mutex_unlock(&launch->lock);
}

// The nth wait takes the nth signal, which wakes the core that has waited longest.
static inline void ks_wait(int flag) {
  struct ks__launch *launch = ks__self.launch;
  ks__check_range("flag", flag, KS__FLAGS);
  if (!launch) {
    if (ks__self.own_flags[flag]-- == 0) ks__fail("deadlock: no other core can signal flag %d", flag);
    return;
  }
  pthread_mutex_lock(&launch->lock);
  uint64_t ticket = ++launch->waits[flag];
  if (launch->signals[flag] < ticket) ks__stop_running(launch);
  while (launch->signals[flag] < ticket) pthread_cond_wait(&launch->changed, &launch->lock);
  pthread_mutex_unlock(&launch->lock);
}

static inline float ks__float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Not every host compiler has _Float16.
static inline float ks__half(uint32_t bits) {
  uint32_t sign = (bits & 0x8000) << 16, exponent = bits >> 10 & 31, fraction = bits & 1023;
  if (exponent == 0) return (float)fraction / (sign ? -16777216.0f : 16777216.0f);
  return ks__float_of(sign | (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
}

// With no script to take it, a dump is a line on standard error. That leaves standard output as on the device.
static inline void ks_dump_tensor(const char *label, const volatile void *data, enum ks_dtype dtype, size_t count) {
  static const char *const names[] = {"i8", "i16", "i32", "i64", "u8",  "u16", "u32",
                                      "u64", "",   "f16", "f32", "f64", "",    "bf16"};
  if ((unsigned)dtype > KS_BF16 || !*names[dtype]) ks__fail("%d is not an element type", (int)dtype);
  size_t size = (size_t)1 << (dtype & 3);
  // The line is written by one call, so that no other core's interrupts it. No element takes more than 32 bytes.
  char *text = (char *)ks__allocate(count ? count : 1, 32), *end = text;
  for (size_t i = 0; i < count; i++) {
    union { uint8_t u8; uint16_t u16; uint32_t u32; uint64_t u64; double f64; } element;
    memcpy(&element, (const char *)(uintptr_t)data + i * size, size);
    uint64_t bits = size == 1 ? element.u8 : size == 2 ? element.u16 : size == 4 ? element.u32 : element.u64;
    uint64_t sign = (uint64_t)1 << (8 * size - 1);
    const char *comma = i ? ", " : "";
    if (dtype <= KS_I64) end += snprintf(end, 32, "%s%lld", comma, (long long)((bits ^ sign) - sign));
    else if (dtype <= KS_U64) end += snprintf(end, 32, "%s%llu", comma, (unsigned long long)bits);
    else if (dtype == KS_F64) end += snprintf(end, 32, "%s%.17g", comma, element.f64);
    else if (dtype == KS_F16) end += snprintf(end, 32, "%s%.5g", comma, (double)ks__half((uint32_t)bits));
    else if (dtype == KS_BF16) end += snprintf(end, 32, "%s%.4g", comma, (double)ks__float_of((uint32_t)bits << 16));
    else end += snprintf(end, 32, "%s%.9g", comma, (double)ks__float_of((uint32_t)bits));
  }
  fprintf(stderr, "core %d: %s = %s[%zu] {%s}\n", ks__self.id, label, names[dtype], count, text);
  free(text);
}

// A debugger sees even a signal that is ignored, and without one the kernel goes on.
static inline void swbrk(void) {
  signal(SIGTRAP, SIG_IGN);
  raise(SIGTRAP);
}

struct ks__thread {
  pthread_t handle;
  struct ks__launch *launch;
  int id, type;
};

static inline void *ks__run_core(void *start) {
  const struct ks__thread *thread = (const struct ks__thread *)start;
  struct ks__launch *launch = ks__self.launch = thread->launch;
  ks__self.id = thread->id;
  ks__self.type = thread->type;
  launch->entry(launch->argument);

  // Transfers that nobody waited for land when the launch ends, so KS_LOCAL variables must last until then.
  pthread_mutex_lock(&launch->lock);
  if (++launch->done == launch->cores) pthread_cond_broadcast(&launch->changed);
  ks__stop_running(launch);
  while (launch->done < launch->cores) pthread_cond_wait(&launch->changed, &launch->lock);
  for (int tag = 0; tag < KS__TAGS; tag++) ks_dma_wait(tag);
  pthread_mutex_unlock(&launch->lock);
  return NULL;
}

// As ks_launch, with `counts[type]` cores of each type.
static inline void ks_launch_groups(const int *counts, int groups, void (*entry)(void *), void *argument) {
  struct ks__launch *launch = (struct ks__launch *)ks__allocate(1, sizeof *launch);
  if (groups < 1) ks__fail("a launch needs at least one group");
  for (int type = 0; type < groups; type++) {
    if (counts[type] < 1 || counts[type] > INT32_MAX - launch->cores) ks__fail("cannot launch %d cores", counts[type]);
    launch->cores += counts[type];
  }
  launch->running = launch->cores;
  launch->entry = entry;
  launch->argument = argument;
  pthread_mutex_init(&launch->lock, NULL);
  pthread_cond_init(&launch->changed, NULL);
  struct ks__thread *threads = (struct ks__thread *)ks__allocate((size_t)launch->cores, sizeof *threads);
  for (int type = 0, id = 0; type < groups; type++) {
    for (int end = id + counts[type]; id < end; id++) {
      threads[id].launch = launch;
      threads[id].id = id;
      threads[id].type = type;
      int error = pthread_create(&threads[id].handle, NULL, ks__run_core, &threads[id]);
      if (error) ks__fail("cannot start a thread for core %d: %s", id, strerror(error));
    }
  }
  for (int id = 0; id < launch->cores; id++) pthread_join(threads[id].handle, NULL);
  pthread_cond_destroy(&launch->changed);
  pthread_mutex_destroy(&launch->lock);
  free(threads);
  free(launch);
}

// Calls `entry(argument)` on every core, and returns when all are done. Only the twin has it: on the device, a script
// launches the kernel.
static inline void ks_launch(int cores, void (*entry)(void *), void *argument) {
  ks_launch_groups(&cores, 1, entry, argument);
}

#define KS__ASSERT_FAILED(condition) ks__fail("%s:%d: assertion failed: %s", __FILE__, __LINE__, condition)
#define KS__MARK_ON(start, pipe, id) ((void)(pipe), (void)(id))

#endif

#ifndef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : KS__ASSERT_FAILED(#__VA_ARGS__))
#endif
#endif

// A range on the timeline: TRACE_START(id) or TRACE_START(pipe, id), and a TRACE_STOP on the same core.
#ifdef KS_NO_TRACE
#define TRACE_START(...) ((void)0)
#define TRACE_STOP(...) ((void)0)
#else
#define TRACE_START(...) KS__MARK(1, __VA_ARGS__)
#define TRACE_STOP(...) KS__MARK(0, __VA_ARGS__)
#define KS__MARK(start, ...) KS__THIRD(__VA_ARGS__, KS__MARK_ON, KS__MARK_SCALAR, )(start, __VA_ARGS__)
#define KS__THIRD(first, second, third, ...) third
#define KS__MARK_SCALAR(start, id) KS__MARK_ON(start, KS_PIPE_SCALAR, id)
#endif

#endif
