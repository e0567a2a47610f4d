//! Undefined values are followed exactly, and correct library calls are quiet.

mod arithmetic;
mod cache_blocks;
mod calls;
mod csmith;
mod exits;
mod marked;
mod strings;
mod traces;
mod vector_rules;
