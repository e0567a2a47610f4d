//! Loading dynamic programs, and the system calls that map memory, beside QEMU.
