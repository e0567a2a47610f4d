// Kernels whose cycles can be worked out on paper. A comment gives the instructions so far.
// build: paper.elf

#define CORE_ID 0
#define DMA 3
#define DMA_WAIT 4
#define BARRIER 5
#define SIGNAL 6
#define WAIT 7
#define TRACE 11

// Three instructions. The header's calls, but for CORE_ID, give 0.
.macro device call
  lui a7, 7
  addi a7, a7, \call
  ecall
.endm

// Two instructions for each of the rounds in a register.
.macro spin rounds
9:
  addi \rounds, \rounds, -1
  bnez \rounds, 9b
.endm

// Six instructions.
.macro mark starts, pipe, id
  li a0, \starts
  li a1, \pipe
  li a2, \id
  device TRACE
.endm

// Eight instructions.
.macro dma to, from, bytes, tag
  mv a0, \to
  mv a2, \from
  li a4, \bytes
  li a5, 1
  li a6, \tag
  device DMA
.endm

.macro kernel name
  .globl \name
  .type \name, @function
\name:
.endm

kernel count_down
  spin a0
  ret

kernel two_vectors
  vsetvli t0, a0, e32, m4, ta, ma
  vadd.vv v8, v8, v8
  nop
  vfmacc.vv v12, v8, v8
  ret

kernel widen
  vsetivli t0, 16, e16, m1, ta, ma
  vwadd.vv v8, v1, v2
  vmv.x.s a0, v8
  ret

kernel strided
  vsetivli t0, 8, e32, m1, ta, ma
  li t0, 8
  vlse32.v v1, (a0), t0
  vle32.v v2, (a0)
  ret

// Three of the eight lanes are active.
kernel masked
  vsetivli t0, 8, e32, m1, ta, mu
  vmv.v.i v0, 7
  vlseg2e32.v v2, (a0), v0.t
  vfadd.vv v1, v2, v3, v0.t
  vs2r.v v2, (a0)
  ret

kernel scalars
  addi sp, sp, -32
  sd a0, 0(sp)
  flw fa0, 0(a0)
  fmadd.s fa0, fa0, fa0, fa0
  fdiv.s fa0, fa0, fa0
  fcvt.w.s a1, fa0
  amoadd.w a1, a1, (a0)
  sc.w a1, a1, (a0)  // It fails.
  addi sp, sp, 32
  ret

// Fetches 1024 bytes, and spins for a1 rounds before it waits.
kernel fetch
  addi sp, sp, -1024
  mv t0, a0
  dma sp, t0, 1024, 0  // 10
  spin a1
  device DMA_WAIT
  addi sp, sp, 1024
  ret

// Two transfers in and one out. Only the second is waited for.
kernel queue
  addi sp, sp, -1024
  mv t0, a0
  dma sp, t0, 512, 0  // 10
  dma sp, t0, 512, 1  // 18
  dma t0, sp, 1024, 2  // 26
  li a0, 1
  device DMA_WAIT  // 30
  addi sp, sp, 1024
  ret

// Core n spins for 100 n + 1 rounds.
kernel meet
  device CORE_ID
  li t0, 100
  mul t0, t0, a0
  addi t0, t0, 1  // 6
  spin t0
  device BARRIER
  ret

// Core 0 signals after a0 rounds, and core 1 waits after a1.
kernel hand_over
  mv t0, a0
  device CORE_ID
  bnez a0, 1f  // 5
  spin t0
  device SIGNAL
  ret
1:
  spin a1
  li a0, 0
  device WAIT
  ret

// Range 1 ends with its transfer. It holds range 2 twice.
kernel marked
  mv t0, a0
  mark 1, 0, 1  // 7
  mark 1, 0, 2  // 13
  mark 0, 0, 2  // 19
  mark 1, 0, 2  // 25
  dma t0, t0, 16, 0  // 33
  mark 0, 0, 2  // 39
  mark 0, 3, 1  // 45
  ret

// It probes a CSR that does not exist, and a load that faults.
kernel trapping
  la t0, 1f
  csrw mtvec, t0  // 3
  csrr t1, 0x7c0  // 4, and 4 in the handler
  li t1, -8
  ld t2, 0(t1)  // 10, and 4 more
  ret
.balign 4
1:
  csrr t0, mepc
  addi t0, t0, 4
  csrw mepc, t0
  mret
