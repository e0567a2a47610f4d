//! `kscript exec` and `kscript report`, as a drop-in for QEMU.
