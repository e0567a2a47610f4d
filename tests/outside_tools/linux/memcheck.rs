//! The checks on dynamic programs and on several processes.
