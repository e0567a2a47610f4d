//! All that is known of one program: its objects, and the parts that span them. It knows of no run.
//!
//! This module only builds the parts and hands them out.

use std::rc::Rc;
use std::sync::Arc;

use crate::abi::convention::Convention;
use crate::abi::signature::Signatures;
use crate::base::error::Result;
use crate::dwarf::entry::Die;
use crate::elf::xlen::Xlen;
use crate::objects::calls::Calls;
use crate::objects::evaluator::LocationEvaluator;
use crate::objects::list::Objects;
use crate::objects::object_file::ObjectFile;
use crate::objects::search::Search;
use crate::types::reader::Types;

pub(crate) struct Program {
    objects: Rc<Objects>,
    calls: Calls,
    evaluator: LocationEvaluator,
    types: Rc<Types>,
    signatures: Signatures,
    convention: Convention,
}

impl Program {
    /// Opens an executable that lies `bias` bytes above its own addresses. `float_abi_size` is the size in bytes of the
    /// widest float that it passes in a float register.
    pub fn new(path: &str, bytes: &Arc<[u8]>, bias: u64, float_abi_size: u64) -> Result<Self> {
        let objects = Rc::new(Objects::new(path, bytes, bias, float_abi_size)?);
        let types = Rc::new(Types::new(&objects));
        Ok(Self {
            calls: Calls::new(&objects),
            evaluator: LocationEvaluator::new(&objects),
            signatures: Signatures::new(&objects, &types),
            convention: Convention::new(float_abi_size, &objects, &types),
            objects,
            types,
        })
    }

    #[inline]
    pub fn xlen(&self) -> Xlen {
        self.objects.xlen()
    }

    #[inline]
    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// Returns the debug information that an entry is part of.
    pub fn owner(&self, die: Die) -> &ObjectFile {
        self.objects.owner(die.unit)
    }

    /// Starts a search for a name as the code at `pc` sees it: in its own object, and then in the linker's order.
    pub fn search(&self, pc: u64) -> Search<'_> {
        Search(self.objects.in_search_order(self.objects.at(pc).id()))
    }

    pub fn calls(&self) -> &Calls {
        &self.calls
    }

    #[inline]
    pub fn evaluator(&self) -> &LocationEvaluator {
        &self.evaluator
    }

    pub fn types(&self) -> &Types {
        &self.types
    }

    pub fn signatures(&self) -> &Signatures {
        &self.signatures
    }

    pub fn convention(&self) -> &Convention {
        &self.convention
    }
}
