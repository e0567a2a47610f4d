// Firmware that ends through `tohost`: directly, by a proxied system call, or after it prints a character.
#include <stdint.h>

volatile uint64_t tohost, fromhost;

__attribute__((noinline)) void run(void) {
  volatile uint8_t cells[16];
#ifndef BUG
  cells[3] = 0;
#endif
#if WAY == 1
  tohost = cells[3] << 1 | 1; // @1
#elif WAY == 2
  static volatile uint64_t call[8] = {93};
  call[1] = cells[3];
  tohost = (uintptr_t)call; // @2
#elif WAY == 3
  tohost = 0x0101ull << 48 | (cells[3] | 64), tohost = 1; // @3
#endif
  for (;;) {
  }
}

void _start(void) { run(); }
