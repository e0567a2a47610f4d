//! Signals, timers and processes, beside QEMU.
