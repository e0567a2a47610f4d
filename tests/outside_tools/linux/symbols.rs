//! Shared libraries' values, and GDB on dynamic programs.
