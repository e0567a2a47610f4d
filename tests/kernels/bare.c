// A bare-metal program with its own start-up code: traps, counters, code that changes itself, and `tohost`.
// build: bare.elf -Wl,--image-base=0x80000000 -mno-relax
// build: bare32.elf -Wl,-T,bare.ld -mno-relax -march=rv32gc
#include <stdint.h>

#define READ(csr) ({ long value; __asm__ volatile("csrr %0, " #csr : "=r"(value)); value; })

volatile uint64_t tohost, fromhost;
static volatile long cause, fault_address, arrived;

// The stacks lie beyond the last segment, and cores past the first two are parked.
__attribute__((naked)) void _start(void) {
  __asm__("csrr a0, mhartid; li t0, 2; bgeu a0, t0, 1f\n"
          "la sp, _end; addi t0, a0, 1; slli t0, t0, 16; add sp, sp, t0; andi sp, sp, -16\n"
          "csrw pmpaddr0, t0; csrwi pmpcfg0, 15; csrwi medeleg, 0; csrwi mcounteren, 7; tail start\n"
          "1: wfi; j 1b");
}

__attribute__((interrupt("machine"), aligned(4))) static void on_trap(void) {
  cause = READ(mcause), fault_address = READ(mtval);
  __asm__ volatile("csrw mepc, %0" ::"r"(READ(mepc) + 4));
}

static void put(char letter) {
  tohost = 0x0101ull << 48 | (uint8_t)letter;
  while (tohost || !fromhost) {
  }
  fromhost = 0;
}

static void show(unsigned long number) {
  if (number > 9) show(number / 10);
  put('0' + number % 10);
}

static void field(unsigned long number) { show(number), put(' '); }

__attribute__((naked, aligned(4))) static int answer(void) { __asm__(".option push; .option norvc; li a0, 1; ret; .option pop"); }

void start(long core) {
  __atomic_fetch_add(&arrived, 1, __ATOMIC_SEQ_CST);
  while (core != 0 || arrived < 2) {
  }
  __asm__ volatile("csrw mtvec, %0" ::"r"(on_trap));
  __asm__ volatile("ecall");
  field(cause);
  __asm__ volatile("csrr zero, 0x7c0");
  field(cause);
  __asm__ volatile("sw zero, 20(zero)");
  field(cause), field(fault_address);

  long first, second;
  __asm__ volatile("csrwi minstret, 5; csrr %0, minstret; nop; csrr %1, instret" : "=r"(first), "=r"(second));
  field(first), field(second);

  int sum = 0;
  for (int round = 0; round < 6000; round++) {
    if (round == 5000) *(volatile uint32_t *)answer += 1 << 20;
    sum += answer();
  }
  field(sum);

  static volatile uint64_t call[8];
  call[0] = 64, call[1] = 1, call[2] = (uintptr_t) "by proxy\n", call[3] = 9;
  tohost = (uintptr_t)call;
  while (!fromhost) {
  }
  *(volatile uint32_t *)&tohost = (uint32_t)call[0] << 1 | 1;
  for (;;) {
  }
}
