//! Tests of kscript's commands: their messages, exit codes, limits and reports.

mod errors;
mod limits;
mod newcomer;
mod reports;
mod runner;
