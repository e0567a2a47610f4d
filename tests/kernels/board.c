// A program for a board with a peripheral, a CSR and an instruction of its own, all of which a script plays.
// build: board.elf
#include <kscript.h>

#define PORT ((volatile char *)0x50000000)
#define SHARED ((volatile int *)0x60000000)
#define OWN ((volatile int *)0x70000000)
#define CUSTOM(kind, a, b) ({ long result = -1; __asm__ volatile(".insn r 0x0b, " #kind ", 0, %0, %1, %2" : "+r"(result) : "r"(a), "r"(b) : "memory"); result; })

int from[4] = {1, 2, 3, 4}, to[4];

int main(int count, char **arguments, char **environment) {
  *OWN = ks_core_id() + 10;
  if (ks_core_id() == 1) CUSTOM(3, 5, 0), *SHARED = *OWN;
  CUSTOM(4, 0, 0);
  if (ks_core_id() == 1) CUSTOM(5, 5, 0), ks_wait(9);
  if (ks_core_id() == 0) {
    long old, vl;
    __asm__ volatile("csrrs %0, 0x7c0, %1" : "=r"(old) : "r"(3));
    __asm__ volatile("vsetvli %0, %1, e32, m1, ta, ma" : "=r"(vl) : "r"(10));
    *(volatile short *)(PORT + 2) = -2;
    printf("%d %d %g %ld %ld\n", *(volatile signed char *)PORT, PORT[1], *(volatile float *)(PORT + 4), old, vl);
    long sum = CUSTOM(0, 20, 22), untouched = CUSTOM(1, to, from), early = to[0];
    CUSTOM(2, 0, 0);
    char input[8] = "";
    ks__call4(63, 0, (long)input, 7, 0);
    long fd = ks__call4(56, -100, (long)"/data/board.c", 0, 0);
    ks__call4(63, fd, (long)input + 3, 4, 0);
    printf("%ld %ld %ld %d %d %d %d %d\n", sum, untouched, early, to[0], to[1], to[3], *SHARED, *OWN);
    printf("%d %s %s %s\n", count, arguments[1], environment[0], input);
    CUSTOM(6, 3, 0);
  }
}
