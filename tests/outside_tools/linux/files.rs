//! The system calls on files, pipes and terminals, beside QEMU.
