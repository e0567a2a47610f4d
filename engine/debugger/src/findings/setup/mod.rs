//! Describes each process's program to the checker, which reads no symbols itself: whose code is where, what each
//! library function does, and where the variables are. It knows nothing of a run but which objects are mapped.

mod debug_info;
mod object;
mod roles;

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::ops::Range;
use std::rc::Rc;

use kscript_analysis::{Describer, Object};
use kscript_machine::{CoreId, System};
use kscript_symbols::ObjectId;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::program::{Program, ProgramId, Programs};
use debug_info::CachedDebugInfo;

/// The descriptions of a run's programs. Each object is read once, however many processes or checkers ask for it.
///
/// A clone shares them all.
#[derive(Clone)]
pub(super) struct Descriptions(Rc<Shared>);

struct Shared {
    programs: Programs,
    /// Whether the user has said that each core's accesses happen in their order.
    in_order: bool,
    /// The function whose first call starts the checks, if they are to wait for one.
    check_from: Option<String>,
    described: RefCell<FxHashMap<ProgramId, Described>>,
}

/// What has been read of one program.
struct Described {
    objects: FxHashMap<ObjectId, Rc<Object>>,
    debug_info: Rc<CachedDebugInfo>,
    gaps: Vec<Range<u64>>,
    /// The code whose atomic accesses the compiler has listed.
    listed: Vec<Range<u64>>,
}

impl Descriptions {
    pub fn new(programs: Programs, in_order: bool, check_from: Option<String>) -> Self {
        Self(Rc::new(Shared { programs, in_order, check_from, described: RefCell::default() }))
    }

    pub fn programs(&self) -> &Programs {
        &self.0.programs
    }

    pub fn check_from(&self) -> Option<&str> {
        self.0.check_from.as_deref()
    }

    /// Says whether the compiler has listed the atomic accesses of the code at `pc`.
    pub fn is_listed(&self, program: ProgramId, pc: u64) -> bool {
        let described = self.0.described.borrow();
        let listed = described.get(&program).map_or(&[][..], |it| &it.listed);
        listed.get(listed.partition_point(|code| code.end <= pc)).is_some_and(|code| code.contains(&pc))
    }

    /// Describes a program, with the objects that are mapped in the process that it was last asked for.
    pub fn of(&self, program: &Program) -> kscript_analysis::Program {
        let (image, symbols) = (program.image(), program.symbols());
        let bias = symbols.object(ObjectId::EXECUTABLE).bias();
        let mut all = self.0.described.borrow_mut();
        let Described { objects, debug_info, gaps, listed } = all.entry(program.id()).or_insert_with(|| Described {
            objects: FxHashMap::default(),
            debug_info: CachedDebugInfo::new(symbols.clone()).into(),
            gaps: kscript_sdk::gaps(image.bytes()).into_iter().map(|gap| moved(gap, bias)).collect(),
            listed: Vec::new(),
        });
        let mut describe = |object: &kscript_symbols::Object| {
            let read = || {
                let atomics = kscript_sdk::atomic_accesses(object.bytes());
                listed.extend(atomics.covered.into_iter().map(|code| moved(code, object.bias())));
                listed.sort_by_key(|code| code.start);
                let atomics = atomics.instructions.into_iter().map(|pc| pc.wrapping_add(object.bias())).collect();
                Object { atomics, ..object::describe(program, object) }.into()
            };
            objects.entry(object.id()).or_insert_with(read).clone()
        };
        let mapped = || symbols.objects().filter(|it| it.is_executable() || it.is_mapped());
        let entries = |name| mapped().filter_map(|object| symbols.only(object.id()).entry_of(name).ok()).collect();
        kscript_analysis::Program {
            objects: mapped().map(&mut describe).collect(),
            check_from: self.check_from().map(entries),
            has_library: image.has_c_library(),
            float_abi_bytes: image.float_abi_bytes as usize,
            extents: if image.has_c_library() { Vec::new() } else { image.extents().collect() },
            gaps: gaps.clone(),
            is_in_order: self.0.in_order || image.needs_store_order,
            id: FxBuildHasher.hash_one(program.id()),
            debug_info: Some(debug_info.clone()),
            describer: Some(Rc::new(self.clone())),
        }
    }
}

impl Describer for Descriptions {
    fn describe(&self, system: &System, core: CoreId) -> kscript_analysis::Program {
        self.of(self.0.programs.in_system(system, core))
    }
}

fn moved(bytes: Range<u64>, bias: u64) -> Range<u64> {
    bytes.start.saturating_add(bias)..bytes.end.saturating_add(bias)
}
