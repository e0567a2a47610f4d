//! Tells the toolchain's libraries from the user's code.
//!
//! Code is a library's only on evidence in the ELF: its section, its place in the linker's order, a name that the
//! language or its ABI reserves, or having been compiled together with such functions. All else is the user's. What a
//! folder or one of the user's functions is called counts for nothing.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use kscript_analysis::Role;
use kscript_sdk::RUNTIME_SECTION;
use kscript_symbols::{Binding, CompiledUnit, Symbol, Symbols};
use rangemap::RangeMap;

use crate::Debugger;

const RUNTIME: &str = "kscript's runtime";
const C_LIBRARY: &str = "the C library";
const SUPPORT_LIBRARY: &str = "the compiler's support library";
/// A C library for firmware has one of these. Firmware may define them too.
const FIRMWARE_ANCHORS: &str = "__libc_init_array _malloc_r __malloc_sbrk_aligned";
/// In how many units a folder must define standard functions to be a C library's.
const MIN_STANDARD_UNITS: usize = 3;
/// How many of a library's functions must follow each other before those between them count as the library's too.
/// A user's file may replace a few.
const MIN_RUN: usize = 16;

/// A library that is linked before the C library, and known by its names. The lists are separated by spaces.
struct Family {
    name: &'static str,
    /// A program that has the library has one of these functions. With none, each of its functions stands alone.
    anchors: &'static str,
    /// How the names start that are reserved for it.
    reserved: &'static str,
    /// How its other names start, which a user's functions may have too.
    shared: &'static str,
}

const FAMILIES: [Family; 4] = [
    Family {
        name: "the C++ library",
        anchors: "__cxa_throw __gxx_personality_v0 __cxa_guard_acquire",
        reserved: "_ZSt _ZNSt _ZNKSt _ZNSo _ZNSi _ZNSs _ZNSd _ZNKSs _ZN9__gnu_cxx _ZNK9__gnu_cxx _ZN10__cxxabiv1 \
            _ZNK10__cxxabiv1 _ZN14__gnu_internal _ZN11__gnu_debug _ZGTt __cxa_ __gxx_ __dynamic_cast __once_proxy \
            __gcclibcxx_ _txnal_",
        shared: "_Znw _Zna _Zdl _Zda",
    },
    Family {
        name: "the OpenMP library",
        anchors: "GOMP_parallel gomp_team_start",
        reserved: "gomp_ GOMP_ GOACC_ goacc_",
        shared: "omp_ acc_ splay_tree_ priority_tree_ priority_queue_",
    },
    Family { name: "the atomics library", anchors: "", reserved: "__atomic_", shared: "libat_ atomic_" },
    Family {
        name: SUPPORT_LIBRARY,
        anchors: "",
        reserved: "_Unwind_ __sync_ __register_frame __deregister_frame __frame_state_for __gcc_personality __riscv_save_ \
            __riscv_restore_",
        shared: "",
    },
];

/// Which library each part of a program's code belongs to.
pub(crate) struct Libraries(RangeMap<u64, &'static str>);

/// What the rules for finding them read.
struct Clues<'a> {
    symbols: &'a Symbols,
    /// Those with a size, in order.
    functions: Vec<&'a Symbol>,
    units: Vec<CompiledUnit>,
    /// The index of the unit that describes each address.
    described: RangeMap<u64, usize>,
    main: Option<u64>,
}

fn code_of(function: &Symbol) -> Range<u64> {
    function.address..function.address.saturating_add(function.size)
}

fn starts_with_any(name: &str, prefixes: &str) -> bool {
    prefixes.split_whitespace().any(|prefix| name.starts_with(prefix))
}

fn shared_folders(a: &Path, b: &Path) -> usize {
    a.components().zip(b.components()).take_while(|(a, b)| a == b).count()
}

fn is_start(function: &Symbol) -> bool {
    function.linker_name().starts_with("__libc_start_")
}

/// Whether C reserves its name for the implementation, and it is none that a compiler makes up for the user's code.
fn is_implementations(function: &Symbol) -> bool {
    let name = function.linker_name();
    name.starts_with('_') && !starts_with_any(name, "_Z _R _GLOBAL__ __cxx_ __clang_ __omp_")
}

/// Whether it is one of the standard functions that the checks know.
fn is_standard(function: &Symbol) -> bool {
    function.binding != Binding::Local && Role::of(function.linker_name()).is_some()
}

impl<'a> Clues<'a> {
    fn new(symbols: &'a Symbols) -> Self {
        let units = symbols.compiled_units();
        let parts =
            units.iter().enumerate().flat_map(|(index, unit)| unit.code.iter().map(move |code| (code.clone(), index)));
        let described = parts.filter(|(code, _)| !code.is_empty()).collect();
        let functions: Vec<_> = symbols.functions().filter(|function| !code_of(function).is_empty()).collect();
        let main = functions.iter().find(|function| function.linker_name() == "main").map(|main| main.address);
        Self { symbols, functions, units, described, main }
    }

    fn unit_at(&self, address: u64) -> Option<&CompiledUnit> {
        self.described.get(&address).map(|&index| &self.units[index])
    }

    fn main_unit(&self) -> Option<&CompiledUnit> {
        self.unit_at(self.main?)
    }

    fn has_any(&self, names: &str) -> bool {
        self.functions.iter().any(|function| names.split_whitespace().any(|name| name == function.linker_name()))
    }
}

impl Libraries {
    pub fn find(symbols: &Symbols) -> Self {
        let (mut found, clues) = (Self(RangeMap::new()), Clues::new(symbols));
        let start = clues.functions.iter().find(|function| is_start(function)).map(|start| start.address);
        match start {
            Some(start) => found.add_c_library_by_order(&clues, start),
            None => found.add_c_library_by_folder(&clues),
        }
        found.add_families(&clues);
        if let Some(start) = start {
            found.remove_later_objects(&clues, start);
        }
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
        symbols.functions().any(is_start)
    }

    /// The user's code, sorted and disjoint. It takes in all memory that holds no library.
    pub fn own_code(&self) -> Vec<Range<u64>> {
        self.0.gaps(&(0..u64::MAX)).collect()
    }

    pub fn is_own(&self, pc: u64) -> bool {
        !self.0.contains_key(&pc)
    }

    fn add(&mut self, code: Range<u64>, name: &'static str) {
        if !code.is_empty() {
            self.0.insert(code, name);
        }
    }

    fn add_units<'a>(&mut self, units: impl Iterator<Item = &'a CompiledUnit>) {
        units.flat_map(|unit| &unit.code).for_each(|code| self.add(code.clone(), C_LIBRARY));
    }

    /// A compiler's driver names the C library last, so it reaches from its start-up code to the last function with a
    /// reserved name. Link-time optimisation puts the user's code after that.
    fn add_c_library_by_order(&mut self, clues: &Clues, start: u64) {
        let Some((_, section)) = clues.symbols.code_sections().find(|(_, code)| code.contains(&start)) else { return };
        let tail = clues.functions.iter().filter(|function| (start..section.end).contains(&function.address));
        let mut end = start;
        for function in tail.filter(|function| is_implementations(function) || is_standard(function)) {
            let has_passed_main = clues.main.is_some_and(|main| (end..function.address).contains(&main));
            self.add(if has_passed_main { function.address } else { end }..code_of(function).end, C_LIBRARY);
            end = end.max(code_of(function).end);
        }

        // Debug information overrules the order, for a unit that is nearer to `main` than to the start-up code.
        let (main_unit, start_unit) = (clues.main_unit(), clues.unit_at(start));
        let is_users = |unit: &&CompiledUnit| {
            let nearness =
                |other: &CompiledUnit| (other.folder == unit.folder, shared_folders(&other.path, &unit.path));
            main_unit.is_some_and(|main| {
                start_unit.map_or(main.folder == unit.folder, |start| nearness(main) > nearness(start))
            })
        };
        let in_tail = clues.units.iter().filter(|unit| unit.code.iter().any(|code| (start..end).contains(&code.start)));
        let (users, libraries): (Vec<_>, Vec<_>) = in_tail.partition(is_users);
        users.iter().flat_map(|unit| &unit.code).for_each(|code| self.0.remove(code.clone()));

        // The sources of the rest share a folder, which also holds those of the libraries' parts that lie elsewhere.
        let (Some(main_unit), Some(start_unit)) = (main_unit, start_unit) else { return };
        let depth = libraries.iter().map(|unit| shared_folders(&unit.path, &start_unit.path)).min().unwrap_or(0);
        let sources: PathBuf = start_unit.path.components().take(depth).collect();
        if sources.parent().is_some() && !main_unit.path.starts_with(&sources) {
            self.add_units(clues.units.iter().filter(|unit| unit.path.starts_with(&sources)));
        }
    }

    /// An object of the user's may follow an explicit `-lc`. It still names its source, where a distribution's do not.
    fn remove_later_objects(&mut self, clues: &Clues, start: u64) {
        let names_source = |pc| clues.symbols.names_its_source(pc);
        if names_source(start) == Some(false) {
            let later = clues.functions.iter().filter(|function| function.address > start);
            let users =
                later.filter(|it| names_source(it.address) == Some(true) && clues.unit_at(it.address).is_none());
            users.for_each(|function| self.0.remove(code_of(function)));
        }
    }

    /// Firmware has no such start-up code. Its C library is compiled in a folder of its own, whatever that is called.
    fn add_c_library_by_folder(&mut self, clues: &Clues) {
        let globals = clues.functions.iter().filter(|function| function.binding != Binding::Local);
        let mut anchors = globals.clone().filter(|function| starts_with_any(function.linker_name(), FIRMWARE_ANCHORS));
        let Some(folder) = anchors.find_map(|anchor| clues.unit_at(anchor.address)).map(|unit| &unit.folder) else {
            return;
        };
        let standard = globals.filter(|function| is_standard(function));
        let mut units: Vec<_> = standard.filter_map(|function| clues.described.get(&function.address)).collect();
        units.retain(|&&index| clues.units[index].folder == *folder);
        units.dedup();
        if units.len() >= MIN_STANDARD_UNITS && clues.main_unit().is_none_or(|main| main.folder != *folder) {
            self.add_units(clues.units.iter().filter(|unit| unit.folder == *folder));
        }
    }

    /// A global function with a reserved name is its library's, unless it was compiled where `main` was. The linker
    /// keeps each library's code together, so a long run of those takes in what lies between them.
    fn add_families(&mut self, clues: &Clues) {
        let present: Vec<_> =
            FAMILIES.iter().filter(|family| family.anchors.is_empty() || clues.has_any(family.anchors)).collect();
        let main_folder = clues.main_unit().map(|main| &main.folder);
        let mut run = Vec::new();
        for aliases in clues.functions.chunk_by(|a, b| a.address == b.address) {
            let (code, known) = (code_of(aliases[0]), self.0.get(&aliases[0].address).copied());
            let globals = aliases.iter().filter(|it| it.binding == Binding::Global).map(|it| it.linker_name());
            let family = |prefixes: fn(&Family) -> &str| {
                present.iter().find(|family| globals.clone().any(|name| starts_with_any(name, prefixes(family))))
            };
            let is_with_main =
                known.is_none() && clues.unit_at(code.start).is_some_and(|unit| Some(&unit.folder) == main_folder);
            let may_be_part =
                globals.clone().all(|name| name.starts_with("__")) || family(|family| family.shared).is_some();
            // The linker makes the helpers for arithmetic local.
            let is_helper = |name: &str| name.starts_with("__") && Role::of_arithmetic(name).is_some();
            let helper = aliases.iter().any(|it| is_helper(it.linker_name())).then_some(SUPPORT_LIBRARY);
            match family(|family| family.reserved).map(|family| family.name).or(known).or(helper) {
                _ if is_with_main => self.add_run(std::mem::take(&mut run)),
                Some(name) => run.push((code, name)),
                None if may_be_part => {}
                None => self.add_run(std::mem::take(&mut run)),
            }
        }
        self.add_run(run);
    }

    fn add_run(&mut self, run: Vec<(Range<u64>, &'static str)>) {
        let mut previous_end = None;
        for (code, name) in &run {
            let start = previous_end.replace(code.end).filter(|_| run.len() >= MIN_RUN).unwrap_or(code.start);
            self.add(start.min(code.start)..code.end, name);
        }
    }
}

impl Debugger {
    pub(crate) fn library_map(&self) -> Rc<Libraries> {
        self.program.libraries.get_or_init(|| Rc::new(Libraries::find(&self.symbols))).clone()
    }

    /// The toolchain's libraries that the program holds, each with its bytes of code. The checks do not look inside them.
    pub fn libraries(&self) -> Vec<(&'static str, u64)> {
        let mut sizes = Vec::<(&str, u64)>::new();
        for (code, name) in self.library_map().0.iter().filter(|(_, name)| **name != RUNTIME) {
            match sizes.iter_mut().find(|(known, _)| known == name) {
                Some((_, size)) => *size += code.end - code.start,
                None => sizes.push((name, code.end - code.start)),
            }
        }
        sizes
    }
}
