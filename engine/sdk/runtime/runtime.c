// What a kernel needs beyond the header: the functions that compilers call on their own, and output.
// Each is weak, so a program can bring its own. The debugger knows this code by its section, and
// reports a stop in it at the caller's line. The driver defines the KS_ macro of each part that it wants.
#include <kscript.h>
#include <stdarg.h>

#define RUNTIME __attribute__((weak, section(".ks_runtime")))

// Tells this ELF from those of the first release, whose swbrk() is a plain `ebreak`.
__asm__(".ident \"kscript runtime 2\"");

enum { LINUX_EXIT = 93, LINUX_EXIT_GROUP = 94 };

#ifdef KS_OUTPUT
RUNTIME int vprintf(const char *format, va_list arguments) {
  return (int)ks__call4(KS__PRINTF, (long)format, (long)arguments, 0, 0);
}

RUNTIME int printf(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vprintf(format, arguments);
  va_end(arguments);
  return length;
}

RUNTIME int puts(const char *text) { return printf("%s\n", text); }

RUNTIME int putchar(int character) {
  printf("%c", character);
  return (unsigned char)character;
}

// The C library's <assert.h> calls this.
RUNTIME void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
  ks__assert_failed(condition);
}
#endif

#ifdef KS_BARE
RUNTIME void abort(void) { ks__assert_failed("abort() was called"); }

RUNTIME void exit(int code) {
  for (;;) ks__call1(LINUX_EXIT_GROUP, code);
}

RUNTIME void *memmove(void *to, const void *from, size_t size) {
  unsigned char *out = to;
  const unsigned char *in = from;
  if ((uintptr_t)out - (uintptr_t)in >= size) {
    for (size_t i = 0; i < size; i++) out[i] = in[i];
  } else {
    while (size--) out[size] = in[size];
  }
  return to;
}

RUNTIME void *memcpy(void *restrict to, const void *restrict from, size_t size) {
  typedef unsigned long __attribute__((may_alias, aligned(1))) word;
  size_t done = 0;
  for (; size - done >= sizeof(word); done += sizeof(word)) *(word *)((char *)to + done) = *(const word *)((const char *)from + done);
  for (; done < size; done++) ((char *)to)[done] = ((const char *)from)[done];
  return to;
}

RUNTIME void *memset(void *to, int value, size_t size) {
  typedef unsigned long __attribute__((may_alias, aligned(1))) word;
  size_t done = 0;
  for (; size - done >= sizeof(word); done += sizeof(word)) *(word *)((char *)to + done) = (unsigned char)value * (~0ul / 255);
  for (; done < size; done++) ((char *)to)[done] = (char)value;
  return to;
}

RUNTIME int memcmp(const void *left, const void *right, size_t size) {
  const unsigned char *a = left, *b = right;
  for (size_t i = 0; i < size; i++)
    if (a[i] != b[i]) return a[i] - b[i];
  return 0;
}

RUNTIME int bcmp(const void *left, const void *right, size_t size) { return memcmp(left, right, size); }

RUNTIME size_t strlen(const char *text) {
  size_t length = 0;
  while (text[length]) length++;
  return length;
}

// Static objects are never destroyed, since global memory outlives each launch.
__attribute__((weak)) void *__dso_handle;
RUNTIME int __cxa_atexit(void (*destructor)(void *), void *object, void *module) { return 0; }

extern void (*const __init_array_start[])(void), (*const __init_array_end[])(void);

// The debugger launches this on core 0 before the first kernel, if there are constructors.
RUNTIME void __ks_construct(void) {
  for (void (*const *constructor)(void) = __init_array_start; constructor != __init_array_end; constructor++) (*constructor)();
}
#endif

#ifdef KS_GUARDS
// Lets one core initialise a function's static variable while the others wait. The guard's first byte says that this is
// done, and its second word is a lock.
static inline __attribute__((always_inline)) int exchange(int *word, int value) {
#ifdef __riscv_atomic
  return __atomic_exchange_n(word, value, __ATOMIC_ACQ_REL);
#else
  int old = *(volatile int *)word;
  *(volatile int *)word = value;
  return old;
#endif
}

RUNTIME int __cxa_guard_acquire(int *guard) {
  while (exchange(&guard[1], 1)) {}
  if (!guard[0]) return 1;
  exchange(&guard[1], 0);
  return 0;
}

RUNTIME void __cxa_guard_release(int *guard) {
  exchange(&guard[0], 1);
  exchange(&guard[1], 0);
}
#endif

#ifdef KS_START
int main(int count, char **arguments, char **environment);

RUNTIME void __ks_start(long *stack) {
  if (ks_core_id() == 0) __ks_construct();
  if (__init_array_end - __init_array_start > 0) ks_barrier();
  ks__call1(LINUX_EXIT, main(stack[0], (char **)stack + 1, (char **)stack + stack[0] + 2));
}

RUNTIME __attribute__((naked)) void _start(void) { __asm__("mv a0, sp\n tail __ks_start"); }
#endif

#ifdef KS_MAIN
// A kernel never exits, so nothing would flush the library's buffer. The debugger stops the start-up code at `main`.
extern void *stdout;
void setbuf(void *stream, char *buffer);
RUNTIME __attribute__((constructor(101))) void __ks_unbuffer(void) { setbuf(stdout, NULL); }

RUNTIME int main(void) { return 0; }
#endif

// Stands in for a function that nothing defines.
#define KS_UNDEFINED(number, name)                  \
  RUNTIME void undefined_##number(void) __asm__(name); \
  void undefined_##number(void) {                   \
    for (;;) ks__call1(KS__UNDEFINED, (long)name);  \
  }
#include "undefined.inc"
