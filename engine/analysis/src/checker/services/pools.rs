//! Follows the client requests by which a program describes its own allocator, and marks its blocks as `malloc`'s are.
//!
//! This module must not know any particular check.

use std::ops::Range;

use kscript_machine::PoolRequest;

use crate::checker::monitor::Monitor;
use crate::context::{Block, MAX_DESCRIBED, Pool};
use crate::events::Event;
use crate::guest::bytes::span;
use crate::program::Family;
use crate::report::Shortfall;
use crate::shadow::Marks;

/// Replaces what shadow memory says about the access to some bytes, and about their values.
pub(super) fn set_marks(bytes: Range<u64>, marks: Marks, monitor: &mut Monitor) {
    monitor.context_mut().memory_mut().edit_mapped(bytes, Marks::TAINTED | Marks::NO_ACCESS, marks);
}

/// The flags with which a pool is created.
const FREES_BLOCKS: u64 = 1;
const IS_DIVIDED: u64 = 2;

/// Follows a request that the present core has made.
pub(super) fn follow(request: PoolRequest, [first, second, third, fourth, _]: [u64; 5], monitor: &mut Monitor) {
    // An allocator that is known by its name is followed by its calls.
    if monitor.frame().is_in_allocator {
        return;
    }
    match request {
        PoolRequest::AllocateBlock if first != 0 => allocate(span(first, second), third, fourth != 0, true, monitor),
        PoolRequest::FreeBlock if first != 0 => free(first, monitor),
        PoolRequest::AllocateBlock | PoolRequest::FreeBlock => {}
        PoolRequest::ResizeBlock => resize(first, second, third, fourth, monitor),
        PoolRequest::Create => {
            let (is_divided, frees_blocks) = (fourth & IS_DIVIDED != 0, fourth & FREES_BLOCKS != 0);
            put_back(
                first,
                Pool { red_zone: second, is_zeroed: third != 0, is_divided, frees_blocks, ..Pool::default() },
                monitor,
            );
        }
        PoolRequest::Destroy => {
            let Some(pool) = take(first, monitor) else { return };
            for (&start, &size) in &pool.chunks {
                free_chunk(&pool, span(start, size), monitor);
            }
        }
        PoolRequest::Move => {
            if let Some(pool) = take(first, monitor) {
                put_back(second, pool, monitor);
            }
        }
        PoolRequest::Allocate => with_pool(first, monitor, |pool, monitor| {
            pool.chunks.insert(second, third);
            allocate(span(second, third), pool.red_zone, pool.is_zeroed, !pool.is_divided, monitor);
        }),
        PoolRequest::Free if !monitor.context().space().pools.has(first) => monitor.emit(Event::BadPoolFree(second)),
        PoolRequest::Free => with_pool(first, monitor, |pool, monitor| match pool.chunks.remove(&second) {
            Some(size) => free_chunk(pool, span(second, size), monitor),
            None => monitor.emit(Event::BadPoolFree(second)),
        }),
        PoolRequest::Trim => with_pool(first, monitor, |pool, monitor| trim(pool, span(second, third), monitor)),
        PoolRequest::Change => with_pool(first, monitor, |pool, monitor| match pool.chunks.contains_key(&second) {
            true => move_chunk(pool, second, span(third, fourth), monitor),
            false => monitor.emit(Event::BadPoolFree(second)),
        }),
    }
}

fn take(anchor: u64, monitor: &mut Monitor) -> Option<Pool> {
    monitor.context_mut().space_mut().pools.take(anchor)
}

fn put_back(anchor: u64, pool: Pool, monitor: &mut Monitor) {
    if !monitor.context_mut().space_mut().pools.insert(anchor, pool) {
        monitor.note_shortfall(Shortfall::Pools(MAX_DESCRIBED));
    }
}

fn with_pool(anchor: u64, monitor: &mut Monitor, change: impl FnOnce(&mut Pool, &mut Monitor)) {
    if let Some(mut pool) = take(anchor, monitor) {
        change(&mut pool, monitor);
        put_back(anchor, pool, monitor);
    }
}

fn live_block(start: u64, monitor: &Monitor) -> Option<Block> {
    monitor.context().space().pools.blocks().block_starting_at(start).filter(|block| block.freed.is_none())
}

/// Gives some bytes to a new object, or takes them from an old one.
fn reuse(bytes: Range<u64>, marks: Marks, monitor: &mut Monitor) {
    set_marks(bytes.clone(), marks, monitor);
    monitor.emit(Event::MemoryReused(&bytes));
}

/// Marks a new block, or with no `is_block` a chunk that is to be divided into blocks.
fn allocate(bytes: Range<u64>, red_zone: u64, is_zeroed: bool, is_block: bool, monitor: &mut Monitor) {
    let with_red_zones = bytes.start.saturating_sub(red_zone)..bytes.end.saturating_add(red_zone);
    set_marks(with_red_zones.clone(), Marks::NO_ACCESS, monitor);
    reuse(bytes.clone(), if is_zeroed { Marks::NONE } else { Marks::UNWRITTEN }, monitor);
    monitor.reporter_mut().forget_overruns_into(with_red_zones);
    let context = monitor.context();
    // The number of blocks is bounded by the guest's memory only if each lies in it.
    if is_block && context.memory().marks(bytes.start).is_some() {
        let (start, size, allocated, place) = (bytes.start, bytes.end - bytes.start, context.now(), context.place());
        let block =
            Block { start, size, allocated, freed: None, place, free_place: 0, is_users: true, family: Family::Pool };
        monitor.context_mut().space_mut().pools.blocks_mut().insert(block);
    }
}

fn free(start: u64, monitor: &mut Monitor) {
    let Some(block) = live_block(start, monitor) else { return monitor.emit(Event::BadPoolFree(start)) };
    let freed = Block { freed: Some(monitor.context().now()), free_place: monitor.context().place(), ..block };
    monitor.context_mut().space_mut().pools.blocks_mut().update(freed);
    reuse(block.bytes(), Marks::NO_ACCESS, monitor);
}

fn resize(start: u64, old_size: u64, size: u64, red_zone: u64, monitor: &mut Monitor) {
    let Some(block) = live_block(start, monitor).filter(|block| block.size == old_size && size > 0) else {
        return monitor.emit(Event::BadPoolFree(start));
    };
    let (old_end, end) = (block.bytes().end, span(start, size).end);
    monitor.context_mut().space_mut().pools.blocks_mut().insert(Block { size, ..block });
    set_marks(old_end..end, Marks::UNWRITTEN, monitor);
    set_marks(end..old_end.max(end.saturating_add(red_zone)), Marks::NO_ACCESS, monitor);
}

fn free_chunk(pool: &Pool, bytes: Range<u64>, monitor: &mut Monitor) {
    let end = match (pool.is_divided, pool.frees_blocks) {
        (false, _) => bytes.start.saturating_add(1),
        (true, true) => bytes.end,
        (true, false) => bytes.start,
    };
    let blocks =
        monitor.context().space().pools.blocks().blocks_from(bytes.start).take_while(|block| block.start < end);
    for start in blocks.filter(|block| block.freed.is_none()).map(|block| block.start).collect::<Vec<_>>() {
        free(start, monitor);
    }
    reuse(bytes, Marks::NO_ACCESS, monitor);
}

/// Says that a chunk now has other bytes. Their marks stay as they are.
fn move_chunk(pool: &mut Pool, start: u64, bytes: Range<u64>, monitor: &mut Monitor) {
    let size = bytes.end - bytes.start;
    pool.chunks.remove(&start);
    pool.chunks.insert(bytes.start, size);
    if let Some(block) = live_block(start, monitor).filter(|_| !pool.is_divided) {
        let blocks = monitor.context_mut().space_mut().pools.blocks_mut();
        blocks.remove(start);
        blocks.insert(Block { start: bytes.start, size, ..block });
    }
}

/// Frees all of a pool's chunks that lie outside some bytes, and cuts those that lie partly outside.
fn trim(pool: &mut Pool, kept: Range<u64>, monitor: &mut Monitor) {
    let is_cut = |chunk: &Range<u64>| chunk.start < kept.start || kept.end < chunk.end;
    for chunk in pool.chunks.iter().map(|(&start, &size)| span(start, size)).filter(is_cut).collect::<Vec<_>>() {
        let rest = chunk.start.max(kept.start)..chunk.end.min(kept.end);
        if rest.is_empty() {
            pool.chunks.remove(&chunk.start);
            free_chunk(pool, chunk, monitor);
        } else {
            set_marks(chunk.start..rest.start, Marks::NO_ACCESS, monitor);
            set_marks(rest.end..chunk.end, Marks::NO_ACCESS, monitor);
            move_chunk(pool, chunk.start, rest, monitor);
        }
    }
}
