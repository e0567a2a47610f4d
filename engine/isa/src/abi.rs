//! The numbers of the integer registers to which the calling convention gives a role.

/// The return address.
pub const RA: u8 = 1;
/// The stack pointer.
pub const SP: u8 = 2;
/// The global pointer.
pub const GP: u8 = 3;
/// The thread pointer.
pub const TP: u8 = 4;
/// The first temporary, which also serves as the alternate link register.
pub const T0: u8 = 5;
/// The frame pointer, which is also called `s0`.
pub const FP: u8 = 8;
/// The first argument, and a function's result. `fa0` has the same number among the float registers.
pub const A0: u8 = 10;
pub const A1: u8 = 11;
pub const A2: u8 = 12;
/// The last argument, and the number of a system call.
pub const A7: u8 = 17;
/// The numbers of the callee-saved registers `s0` to `s11`, and also of `fs0` to `fs11`.
pub const SAVED: [u8; 12] = [8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27];
