// Bare metal on four cores, for the simulator and for QEMU's `virt` board. Three park, each at a line of its own.
// build: crew.elf -Wl,-T,bare.ld -mno-relax -march=rv64gc -mcmodel=medany
#include <kscript.h>

struct Sample { int index; float weight; };
static volatile int parked[4];
static int squares[16], tickets;
static long total;

// The board starts at the lowest address, with floating point off.
__attribute__((naked)) void _start(void) {
  __asm__("li t0, 0x2000; csrs mstatus, t0; csrr a0, mhartid\n"
          "la sp, _end; addi t0, a0, 1; slli t0, t0, 14; add sp, sp, t0; andi sp, sp, -16; tail start");
}

static void park_first(int id) {
  for (;;) parked[id] = 1;
}

static void park_others(int id) {
  for (;;) parked[id] = 1;
}

static int square(struct Sample *sample) {
  int result = sample->index * sample->index;
  return result;
}

static void take_ticket(void) {
  int seen = 0;
  __atomic_compare_exchange_n(&tickets, &seen, 7, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static void work(void) {
  for (int i = 0; i < 16; i++) {
    struct Sample sample = {i, i * 0.5f};
    squares[i] = square(&sample);
    total += squares[i];
  }
  take_ticket();
  swbrk();
  total = -total;
  for (;;) parked[0] = 1;
}

__attribute__((used)) void start(int id) {
  if (id == 1) park_first(id);
  if (id > 1) park_others(id);
  while (!(parked[1] && parked[2] && parked[3])) {
  }
  work();
}
