// The device, for kernels in C11 or C++17. Build with `kscript cc`.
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

// Marks a function that scripts launch by its plain name.
#define KS_KERNEL KS__C_LINKAGE __attribute__((used, noinline))

// Gives each core its own copy of a variable, in local memory. It is undefined at launch, so it takes no initialiser.
// A section for each variable lets the linker put gaps between them, and `used` keeps one that only DMA writes.
#define KS_LOCAL KS__LOCAL(__COUNTER__)
#define KS__LOCAL(number) KS__LOCAL_IN(number)
#define KS__LOCAL_IN(number) __attribute__((used, section(".bss.ks_local." #number)))

// The element types of ks_dump_tensor.
enum ks_dtype { KS_I8, KS_I16, KS_I32, KS_I64, KS_U8, KS_U16, KS_U32, KS_U64, KS_F16 = 9, KS_F32, KS_F64, KS_BF16 = 13 };

// The pipes that a trace mark can name.
enum ks_pipe { KS_PIPE_SCALAR, KS_PIPE_VECTOR, KS_PIPE_DMA_IN, KS_PIPE_DMA_OUT };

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

// A breakpoint in the source.
KS__INLINE void swbrk(void) { __asm__ volatile("ebreak" ::: "memory"); }

// One call's output is never interleaved with another core's.
KS__C_LINKAGE int printf(const char *__restrict format, ...) __attribute__((format(printf, 1, 2)));

#ifndef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
KS__INLINE __attribute__((noreturn)) void ks__assert_failed(const char *condition) {
  for (;;) ks__call1(KS__ASSERT, (long)condition);
}
#define assert(...) ((__VA_ARGS__) ? (void)0 : ks__assert_failed(#__VA_ARGS__))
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
#define KS__MARK_ON(start, pipe, id) ((void)ks__call4(KS__TRACE, start, pipe, id, 0))
#define KS__MARK_SCALAR(start, id) KS__MARK_ON(start, KS_PIPE_SCALAR, id)
#endif

#endif
