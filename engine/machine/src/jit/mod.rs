//! The JIT, which translates hot regions of guest code to host code.
//!
//! `plan` decides what to translate and how, and knows no host. A back end, so far only `x86_64`, turns a plan into
//! machine code. `runtime` owns that code and runs it. Common instructions are translated, and the others are run by
//! calls of their interpreter handlers. When translated code meets something unusual, such as a TLB miss or a budget
//! that is nearly spent, it *declines* the instruction: it stops just before it and leaves it to the interpreter. So
//! the interpreter decides every fault. The JIT knows nothing of breakpoints or of what makes code hot.
//!
//! Code may be translated for a *screen*, which is an observer's side of the run. It then tests the observer's marks
//! and concerns itself, and calls `showing` for the few instructions that the observer must see. Or it may keep a
//! *journal* of all that it runs, which an observer reads when the code stops.
//!
//! # What translated code may assume
//!
//! Translated code is not checked by Rust, so a false assumption would corrupt the host. This is the whole list. Each
//! assumption is followed by what makes it true.
//!
//! - **The host has the features that the code uses.** A [`Jit`] holds a `Backend`, and only detecting the features
//!   makes one.
//! - **The code has the core and the memory to itself.** [`Jit::run`] borrows both mutably until the code returns.
//! - **The core, the TLB and the `Context` are laid out as it expects.** Every offset comes from `offset_of!`.
//! - **A TLB entry whose tag matches points to a live page. With the write tag, no snapshot shares the page.** Only
//!   `memory::mmu` can change the TLB or the address space, and this is its one invariant.
//! - **Any byte of a page in the TLB may be accessed unseen, even one that the guest did not ask for.** `Memory` caches
//!   no page with a peripheral, and none with a watch or decoded code for the accesses that must be seen.
//! - **An entry whose read tag matches leads to guards that are alive. Where they are zero, it is as with the write
//!   tag.** `memory::mmu` holds them.
//! - **A TLB lookup stays valid until the next call of a handler.** Translated code never changes the TLB itself, and
//!   `plan::accesses` ends every group of accesses at such a call.
//! - **A TLB entry leads to marks that are alive, and that stay so until it stops or calls a handler.** `memory::loans`
//!   holds them, and `showing` has the code stop after a recall. It changes no marks of a page that lacks its own,
//!   since it first tests them and finds all set.
//! - **The screen's tables for vectors are alive, unless every vector register is of concern.** `Screening` holds them,
//!   and `showing` makes every register of concern at the start of each run.
//! - **The table of quiet calls is alive, and there is room for one deferred call past their limit.** `Screening` holds
//!   the table, and the [`Jit`] holds the calls.
//! - **The journal has room for a whole block past its limit.** `journal` sets the limit so.
//! - **Code is entered in the way that suits its purpose.** All of a [`Jit`]'s code has one, which each way asserts.
//! - **The vector registers have the size that it was made for, and a last chunk may overhang them.**
//!   [`Jit::translate`] and [`Jit::run`] assert it.
//! - **`vl` is at most the VLMAX of `vtype`, and a register group ends by `v31`.** `VectorUnit` keeps `vl` and
//!   `vtype` private, and sets them only together. `plan::lower` takes an instruction only for a `vtype` under which it
//!   is legal, and the code tests for that `vtype`.
//! - **The instructions, links and code that it points to are alive.** The [`Jit`] owns them all, and takes a
//!   translation out of the directory before it drops one. Callers hold only an [`EntryPoint`], which is an index.
//! - **The host's stack has room for it.** Guest calls take at most 4 KB of it, however deep they nest.
//!
//! Two more assumptions decide only whether the result is right. All cores have the configuration of the one that the
//! code was made for. And the caller discards a translation when its instructions are overwritten or get a breakpoint.
//!
//! In return, translated code writes only the core's registers, the `Context`, its journal and its deferred calls,
//! what its screen has lent it, and guest pages that it has looked up. It retires no more instructions than its budget, and leaves the core exactly as the
//! interpreter would have.
// A host with no back end uses little of this module.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

mod code_memory;
mod context;
mod directory;
mod journal;
mod plan;
mod runtime;
mod showing;

#[cfg(not(target_arch = "x86_64"))]
mod no_backend;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(not(target_arch = "x86_64"))]
use no_backend as host;
#[cfg(target_arch = "x86_64")]
use x86_64 as host;

pub(crate) use plan::{BlockSource, SourceBlock, select_region};
pub(crate) use runtime::{EntryPoint, Jit, Outcome, Stop};
