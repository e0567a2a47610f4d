//! Tests of the checks, which find overruns, undefined values, races and the like while a program runs.

mod command;
mod kernels;
mod marks;
mod noise;
mod oracle;
mod programs;
