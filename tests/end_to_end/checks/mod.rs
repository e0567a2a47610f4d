//! The checks.

mod command;
mod kernels;
mod marks;
mod noise;
mod oracle;
mod programs;
