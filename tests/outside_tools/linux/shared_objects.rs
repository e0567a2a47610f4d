//! Debugging in shared libraries and in several processes.
