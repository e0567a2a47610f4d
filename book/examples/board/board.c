// build: board.elf
// ANCHOR: program
#define UART (*(volatile char *)0x10000000)

char message[] = "hello, board\n", copy[16];

void _start(void) {
  __asm__ volatile(".insn r 0x0b, 1, 0, zero, %0, %1" ::"r"(copy), "r"(message) : "memory");  // copy 16 bytes
  for (char *letter = copy; *letter; letter++) UART = *letter;
  __asm__ volatile(".insn r 0x0b, 0, 0, zero, %0, zero" ::"r"(0));  // halt
}
// ANCHOR_END: program
