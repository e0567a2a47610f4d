// Starts `work` with the same registers and the same stack under every runner, so that pointers, and variables that
// have not been set yet, can be compared too.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif
int work(void);
__attribute__((aligned(16))) char stack[16384];
#ifdef __cplusplus
}
#endif

__asm__(".text\n.globl _start\n.type _start, @function\n_start:\n"
        ".irp n, 1,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n li x\\n, 0\n.endr\n"
        ".option push\n.option norelax\n lla gp, __global_pointer$\n.option pop\n"
        " lla sp, stack + 16384\n call work\n li a7, 93\n ecall\n.size _start, . - _start\n");
