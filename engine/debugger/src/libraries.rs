//! Tells the toolchain's libraries from the user's code.
//!
//! Code is a library's only on evidence in the ELF: its section, its place in the linker's order, a name that the
//! language or its ABI reserves, or having been compiled together with such a function. All else is the user's. What a
//! folder or one of the user's functions is called counts for nothing.

use std::ops::Range;
use std::path::{Path, PathBuf};

use kscript_sdk::RUNTIME_SECTION;
use kscript_symbols::{Binding, CompiledUnit, Symbol, Symbols};
use rangemap::{RangeMap, RangeSet};

use crate::Debugger;

const RUNTIME: &str = "kscript's runtime";
const C_LIBRARY: &str = "the C library";

/// One of the toolchain's libraries.
struct Family {
    name: &'static str,
    /// A program that has the library has one of these functions, and no user's code defines them.
    anchors: &'static [&'static str],
    /// How the names of its global functions start, for a copy without debug information.
    prefixes: &'static [&'static str],
}

const FAMILIES: [Family; 5] = [
    Family {
        name: C_LIBRARY,
        anchors: &["__libc_start_main", "__libc_init_array", "_malloc_r", "__malloc_sbrk_aligned"],
        prefixes: &[],
    },
    Family {
        name: "the C++ library",
        anchors: &["__cxa_throw", "__gxx_personality_v0", "__cxa_guard_acquire"],
        prefixes: &[
            "_ZSt",
            "_ZNSt",
            "_ZNKSt",
            "_ZNSo",
            "_ZNSi",
            "_ZNSs",
            "_ZNSd",
            "_ZNKSs",
            "_ZN9__gnu_cxx",
            "_ZNK9__gnu_cxx",
            "_ZN10__cxxabiv1",
            "_ZNK10__cxxabiv1",
            "_ZN14__gnu_internal",
            "_ZN11__gnu_debug",
            "_ZGTt",
            "_Znw",
            "_Zna",
            "_Zdl",
            "_Zda",
            "__cxa_",
            "__gxx_",
            "__dynamic_cast",
            "__once_proxy",
            "__gcclibcxx_",
            "_txnal_",
        ],
    },
    Family {
        name: "the OpenMP library",
        anchors: &["GOMP_parallel", "gomp_team_start"],
        prefixes: &[
            "gomp_",
            "GOMP_",
            "omp_",
            "acc_",
            "GOACC_",
            "goacc_",
            "splay_tree_",
            "priority_tree_",
            "priority_queue_",
        ],
    },
    Family {
        name: "the atomics library",
        anchors: &[
            "libat_lock_n",
            "libat_lock_1",
            "__atomic_exchange_1",
            "__atomic_compare_exchange_1",
            "__atomic_fetch_add_1",
        ],
        prefixes: &["libat_", "__atomic_"],
    },
    Family {
        name: "the compiler's support library",
        anchors: &[
            "_Unwind_RaiseException",
            "__addtf3",
            "__multf3",
            "__adddf3",
            "__addsf3",
            "__udivdi3",
            "__udivti3",
            "__clzdi2",
            "__clzsi2",
            "__riscv_save_0",
        ],
        prefixes: &[
            "_Unwind_",
            "__sync_",
            "__register_frame",
            "__deregister_frame",
            "__frame_state_for",
            "__gcc_personality",
        ],
    },
];

/// Which library each part of a program's code belongs to.
pub(crate) struct Libraries(RangeMap<u64, &'static str>);

fn code_of(function: &Symbol) -> Range<u64> {
    function.address..function.address.saturating_add(function.size.max(1))
}

fn holds(unit: &CompiledUnit, address: u64) -> bool {
    unit.code.iter().any(|code| code.contains(&address))
}

fn shared_folders(a: &Path, b: &Path) -> usize {
    a.components().zip(b.components()).take_while(|(a, b)| a == b).count()
}

impl Libraries {
    pub fn find(symbols: &Symbols) -> Self {
        let (mut found, units) = (Self(RangeMap::new()), symbols.compiled_units());
        let main = symbols.functions().find(|function| function.linker_name() == "main").map(|main| main.address);
        let home = units.iter().find(|unit| main.is_some_and(|main| holds(unit, main)));
        found.add_by_order(symbols, &units, main, home);
        for family in &FAMILIES {
            found.add_by_folder(symbols, &units, family, home);
        }
        found.add_by_name(symbols);
        for (name, code) in symbols.code_sections() {
            match name {
                RUNTIME_SECTION => found.add(code, RUNTIME),
                _ if name.starts_with("__libc_") || name.ends_with("plt") => found.add(code, C_LIBRARY),
                _ => {}
            }
        }
        found
    }

    /// Whether the C library's start-up code can be seen among the symbols, without which it cannot be found.
    pub fn has_start(symbols: &Symbols) -> bool {
        symbols.functions().any(|function| function.linker_name().starts_with("__libc_start_"))
    }

    /// The user's code, sorted and disjoint. It takes in all memory that holds no library.
    pub fn own_code(&self) -> Vec<Range<u64>> {
        self.0.gaps(&(0..u64::MAX)).collect()
    }

    pub fn is_own(&self, pc: u64) -> bool {
        !self.0.contains_key(&pc)
    }

    /// Each one's name and its bytes of code, in the order in which they first appear.
    pub fn sizes(&self) -> Vec<(&'static str, u64)> {
        let mut sizes = Vec::<(&str, u64)>::new();
        for (code, name) in self.0.iter() {
            match sizes.iter_mut().find(|(known, _)| known == name) {
                Some((_, size)) => *size += code.end - code.start,
                None => sizes.push((name, code.end - code.start)),
            }
        }
        sizes
    }

    fn add(&mut self, code: Range<u64>, name: &'static str) {
        if !code.is_empty() {
            self.0.insert(code, name);
        }
    }

    fn add_unit(&mut self, unit: &CompiledUnit, name: &'static str) {
        unit.code.iter().for_each(|code| self.add(code.clone(), name));
    }

    /// A compiler's driver names the C library last, so all that follows its start-up code in that section is the
    /// toolchain's, unless the debug information shows otherwise.
    fn add_by_order(
        &mut self,
        symbols: &Symbols,
        units: &[CompiledUnit],
        main: Option<u64>,
        home: Option<&CompiledUnit>,
    ) {
        let start = symbols.functions().find(|function| function.linker_name().starts_with("__libc_start_"));
        let Some(start) = start.map(|start| start.address) else { return };
        let Some((_, section)) = symbols.code_sections().find(|(_, code)| code.contains(&start)) else { return };
        let tail = start..section.end;
        if main.is_some_and(|main| tail.contains(&main)) {
            // The link had another order. The next best evidence is that the user's code has debug information.
            self.add(section, C_LIBRARY);
            let anchor = units.iter().find(|unit| holds(unit, start));
            let own = units.iter().filter(|unit| anchor.is_none_or(|anchor| anchor.folder != unit.folder));
            own.flat_map(|unit| &unit.code).for_each(|code| self.0.remove(code.clone()));
            if home.is_none() {
                self.0.clear();
            }
            return;
        }
        self.add(tail.clone(), C_LIBRARY);

        let anchor = units.iter().find(|unit| holds(unit, start));
        let is_users = |unit: &CompiledUnit| {
            let nearness =
                |other: &CompiledUnit| (other.folder == unit.folder, shared_folders(&other.path, &unit.path));
            match (home, anchor) {
                (Some(home), Some(anchor)) => nearness(home) > nearness(anchor),
                (Some(home), None) => home.folder == unit.folder,
                (None, _) => false,
            }
        };
        let in_tail = units.iter().filter(|unit| unit.code.iter().any(|code| tail.contains(&code.start)));
        let (own, libraries): (Vec<_>, Vec<_>) = in_tail.partition(|unit| is_users(unit));
        own.iter().flat_map(|unit| &unit.code).for_each(|code| self.0.remove(code.clone()));

        // The sources of those libraries share a folder, which also holds those of their parts that were linked earlier.
        let Some(anchor) = anchor else { return };
        let depth = libraries.iter().map(|unit| shared_folders(&unit.path, &anchor.path)).min().unwrap_or(0);
        let root: PathBuf = anchor.path.components().take(depth).collect();
        let is_apart = home.is_some_and(|home| !home.path.starts_with(&root)) && root.components().count() > 1;
        for unit in units.iter().filter(|unit| is_apart && unit.path.starts_with(&root)) {
            self.add_unit(unit, C_LIBRARY);
        }
    }

    /// A library is compiled in a folder of its own, whatever that is called.
    fn add_by_folder(
        &mut self,
        symbols: &Symbols,
        units: &[CompiledUnit],
        family: &Family,
        home: Option<&CompiledUnit>,
    ) {
        let is_global = |function: &&Symbol| function.binding == Binding::Global;
        let anchors =
            symbols.functions().filter(is_global).filter(|function| family.anchors.contains(&function.linker_name()));
        let mut folders = Vec::new();
        for anchor in anchors {
            let Some(unit) = units.iter().find(|unit| holds(unit, anchor.address)) else { continue };
            // Firmware may define such a function itself, in a file with others of its own.
            let globals = symbols.functions().filter(is_global).filter(|function| holds(unit, function.address));
            let is_alone =
                globals.clone().all(|function| function.linker_name().starts_with('_')) || globals.count() <= 2;
            if is_alone
                && home.is_none_or(|home| home.folder != unit.folder)
                && (home.is_some() || has_other_folder(units, unit))
            {
                folders.push(&unit.folder);
            }
        }
        for unit in units.iter().filter(|unit| folders.contains(&&unit.folder)) {
            self.add_unit(unit, family.name);
        }
    }

    /// Without debug information, a library's global functions are known by their reserved names. A local or weak
    /// function is the library's if it lies between two of those, since the linker keeps each object's code together.
    fn add_by_name(&mut self, symbols: &Symbols) {
        let described: RangeSet<u64> = symbols.described_code().collect();
        let has_anchor =
            |family: &&Family| symbols.functions().any(|function| family.anchors.contains(&function.linker_name()));
        let present: Vec<_> = FAMILIES.iter().filter(has_anchor).collect();
        let family_of = |function: &Symbol| {
            let name = function.linker_name();
            // These two take every name that starts so, since each function is an object of its own with no anchor.
            let always = FAMILIES.iter().filter(|_| name.starts_with("__atomic_") || name.starts_with("__sync_"));
            let mut families = present.iter().copied().chain(always);
            families
                .find(|family| family.prefixes.iter().any(|prefix| name.starts_with(prefix)))
                .map(|family| family.name)
        };
        let functions: Vec<_> = symbols.functions().filter(|function| function.size > 0).collect();
        // Where the latest run of a library's code ends.
        let mut run_end = None;
        for names in functions.chunk_by(|a, b| a.address == b.address) {
            let code = code_of(names[0]);
            let globals = names.iter().filter(|function| function.binding == Binding::Global);
            let is_described = described.contains(&code.start);
            let known = self.0.get(&code.start).copied();
            match globals
                .clone()
                .find_map(|function| family_of(function))
                .filter(|_| !is_described || known.is_some())
                .or(known)
            {
                Some(name) => {
                    self.add(run_end.unwrap_or(code.start).min(code.start)..code.end, name);
                    run_end = Some(code.end);
                }
                None if is_described || globals.count() > 0 => run_end = None,
                None => {}
            }
        }
    }
}

fn has_other_folder(units: &[CompiledUnit], unit: &CompiledUnit) -> bool {
    units.iter().any(|other| other.folder != unit.folder)
}

impl Debugger {
    /// The toolchain's libraries that the program holds, each with its bytes of code. The checks do not look inside them.
    pub fn libraries(&self) -> Vec<(&'static str, u64)> {
        self.program.libraries.sizes().into_iter().filter(|(name, _)| *name != RUNTIME).collect()
    }
}
