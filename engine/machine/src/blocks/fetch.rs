//! Finds a block in the cache, and decodes it if it is not there.

use std::rc::Rc;

use super::block::Block;
use super::cache::BlockCache;
use super::decoder::Decoder;
use super::originals::Originals;
use crate::base::Fault;
use crate::hart::Core;
use crate::memory::Memory;

/// The decoded blocks, and what it takes to decode more.
pub struct Fetcher<'a> {
    pub cache: &'a mut BlockCache,
    pub originals: Option<&'a mut Originals>,
    pub decoder: &'a Decoder,
    pub core: &'a Core,
    pub memory: &'a mut Memory,
}

impl Fetcher<'_> {
    /// Returns the block that starts at an address. If it has to be decoded, it gets this countdown.
    pub fn block_at(&mut self, pc: u64, countdown: u32) -> Result<Rc<Block>, Fault> {
        if let Some(block) = self.cache.get(pc) {
            return Ok(block.clone());
        }
        let block = Rc::new(self.decoder.decode(self.core, self.memory, pc, countdown)?);
        self.memory.mark_code(block.bytes());
        if let Some(originals) = &mut self.originals {
            originals.note(self.memory, block.bytes());
        }
        self.cache.insert(block.clone());
        Ok(block)
    }
}
