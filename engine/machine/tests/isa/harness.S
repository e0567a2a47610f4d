// Serves cases under QEMU: reads a record, loads the whole state from it, runs its instruction, and
// writes the record back with the new state. Every case ends in a signal, because only zeros and
// unmapped pages follow the instruction. The handler never returns; it goes on to the next case.
//
// The build defines PC, DATA, DATA_SIZE and VLENB.

#if __riscv_xlen == 64
#define LOAD ld
#define STORE sd
#define WORD .8byte
#define CONTEXT_PC 176
#else
#define LOAD lw
#define STORE sw
#define WORD .4byte
#define CONTEXT_PC 160
#endif
#define ALL 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31

// The record has eight bytes for each number. The first two are the word and the reserved address
// on the way in, and the signal and its pc on the way out. The bytes of memory follow it.
.equ FIRST, 0
.equ SECOND, 8
.equ MEMORY_SIZE, 16
.equ FCSR, 24
.equ VCSR, 32
.equ VSTART, 40
.equ VL, 48
.equ VTYPE, 56
.equ X, 64
.equ F, X + 256
.equ V, F + 256
.equ RECORD_SIZE, V + 32 * VLENB

.equ READ, 63
.equ WRITE, 64
.equ EXIT, 93
.equ SIGALTSTACK, 132
.equ SIGACTION, 134
.equ MMAP, 222
.equ STACK_SIZE, 0x10000

.macro map address, size
    li a0, \address
    li a1, \size
    li a2, 7            // readable, writable and executable
    li a3, 0x32         // private, fixed and anonymous
    li a4, -1
    li a5, 0
    li a7, MMAP
    ecall
.endm

.macro transfer_record call, file
    li a7, \call
    li s1, \file
    mv a1, t6
    li a2, RECORD_SIZE
    jal transfer
    li a1, DATA
    LOAD a2, MEMORY_SIZE(t6)
    jal transfer
.endm

.macro vectors operation
    addi t0, t6, V
    li t1, 8 * VLENB
    .irp n, 0,8,16,24
    \operation v\n, (t0)
    add t0, t0, t1
    .endr
.endm

.globl _start
_start:
    map (PC & ~0xfff), 0x1000
    map DATA, DATA_SIZE
    lla a0, signal_stack
    li a1, 0
    li a7, SIGALTSTACK
    ecall
    .irp signal, 4,7,11
    li a0, \signal
    lla a1, action
    li a2, 0
    li a3, 8
    li a7, SIGACTION
    ecall
    .endr
    lla t6, record

next:
    transfer_record READ, 0
    // Writing the same word again would only make QEMU translate it again.
    li t0, PC
    lw t1, FIRST(t6)
    lw t2, (t0)
    beq t1, t2, 1f
    sw t1, (t0)
    fence.i
1:  LOAD t0, SECOND(t6)
    lr.w zero, (t0)
    vectors vl8re8.v
    LOAD t0, VL(t6)
    LOAD t1, VTYPE(t6)
    vsetvl zero, t0, t1
    LOAD t0, FCSR(t6)
    csrw fcsr, t0
    LOAD t0, VCSR(t6)
    csrw vcsr, t0
    LOAD t0, VSTART(t6)
    csrw vstart, t0
    .irp n, ALL
    fld f\n, F + 8 * \n(t6)
    LOAD x\n, X + 8 * \n(t6)
    .endr
    j instruction

trapped:
    lla t6, record
    STORE a0, FIRST(t6)
    // The context holds the pc where x0 would be.
    .irp n, ALL
    LOAD t0, CONTEXT_PC + __riscv_xlen / 8 * \n(a2)
    .if \n
    STORE t0, X + 8 * \n(t6)
    .else
    STORE t0, SECOND(t6)
    .endif
    fsd f\n, F + 8 * \n(t6)
    .endr
    csrr t0, fcsr
    STORE t0, FCSR(t6)
    csrr t0, vcsr
    STORE t0, VCSR(t6)
    csrrw t0, vstart, zero
    STORE t0, VSTART(t6)
    csrr t0, vl
    STORE t0, VL(t6)
    csrr t0, vtype
    STORE t0, VTYPE(t6)
    vectors vs8r.v
    transfer_record WRITE, 1
    j next

// Repeats the call a7 on the file s1 until all a2 bytes at a1 have moved. Exits if the file ends.
transfer:
    beqz a2, 1f
    mv a0, s1
    ecall
    add a1, a1, a0
    sub a2, a2, a0
    bgtz a0, transfer
    li a7, EXIT
    ecall
1:  ret

.data
// SA_SIGINFO, SA_ONSTACK because a case owns sp, and SA_NODEFER because the handler never returns.
action: WORD trapped, 0x48000004, 0, 0, 0
signal_stack: WORD stack, 0, STACK_SIZE

.bss
.balign 16
record: .zero RECORD_SIZE
stack: .zero STACK_SIZE
