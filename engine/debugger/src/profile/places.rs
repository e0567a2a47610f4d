//! Gives the profiler's counts to functions, lines, instructions and stacks.
//!
//! The profiler counts by *site*, which is one instruction under one chain of calls. Nothing here depends on what the
//! counts mean.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use kscript_analysis::profile::{Counts, ROOT, Site};
use kscript_machine::Address;
use kscript_symbols::{Frame, SourceFile};
use rustc_hash::FxHashMap;

use crate::program::code::{disassemble_in_file, disassemble_one};
use crate::program::inlining::{is_in_header, signal_frames};
use crate::program::{Program, ProgramId};
use crate::stack::Stacks;

const UNKNOWN_FUNCTION: &str = "(unknown)";

/// A line of the user's source.
#[derive(Clone)]
pub struct Place {
    pub file: Rc<SourceFile>,
    pub line: u32,
    pub function: Option<Rc<str>>,
}

fn is_system_header(path: &Path) -> bool {
    let has = |name: &str| path.iter().any(|folder| folder == name);
    has("include") && (has("c++") || has("libcxx") || has("clang") || path.starts_with("/usr"))
}

impl Place {
    /// Returns the line of one of the frames at `pc`, unless that is in a library, in `kscript.h` or in a system's
    /// header.
    pub(super) fn of(program: &Program, pc: u64, frame: &Frame) -> Option<Self> {
        let (file, line) = frame.file.clone().zip(frame.line)?;
        let is_own = program.libraries().is_own(pc) && !is_system_header(&file.path) && !is_in_header(frame);
        is_own.then(|| Self { file, line, function: frame.function.clone() })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name.rsplit('/').next().unwrap_or_default(), self.line)
    }
}

pub struct Function {
    pub name: Rc<str>,
    pub file: Option<Rc<SourceFile>>,
    /// How often it was really called. An inlined call does not count.
    pub calls: u64,
    /// The counts of its own code.
    pub own: Counts,
    /// The counts of its own code and of all that it calls.
    pub total: Counts,
}

pub struct Line {
    pub place: Place,
    pub counts: Counts,
}

pub struct Instruction {
    pub address: Address,
    pub text: String,
    pub function: Rc<str>,
    /// An instruction in a library has no place.
    pub place: Option<Place>,
    pub counts: Counts,
    /// How often it was taken, if it is a branch.
    pub taken: u64,
}

#[derive(Default)]
pub struct Places {
    /// The functions, costliest first.
    pub functions: Vec<Function>,
    /// The lines, costliest first.
    pub lines: Vec<Line>,
    /// The instructions, in the order of their programs and then of their addresses.
    pub instructions: Vec<Instruction>,
    /// The stacks in alphabetical order, each with its functions outermost first.
    pub stacks: Vec<(Vec<Rc<str>>, Counts)>,
    /// The place of each site, by the site's index.
    sites: Vec<Option<Place>>,
    /// The name of the function at each address that was called.
    entries: FxHashMap<(ProgramId, u64), Rc<str>>,
}

fn name_of(frame: &Frame) -> Rc<str> {
    frame.function.clone().unwrap_or_else(|| UNKNOWN_FUNCTION.into())
}

/// One chain of functions, real or inlined, with the counts of the code that ran at its tip.
struct Node {
    parent: Option<usize>,
    function: usize,
    counts: Counts,
}

/// The tree of calls, in which functions and nodes are known by their indices.
#[derive(Default)]
struct CallTree {
    functions: Vec<Function>,
    /// The index of each function, by its name and its file.
    function_indices: FxHashMap<(Rc<str>, Option<String>), usize>,
    nodes: Vec<Node>,
    /// The index of each node, by its parent and its function.
    node_indices: FxHashMap<(Option<usize>, usize), usize>,
}

impl CallTree {
    fn function(&mut self, frame: &Frame) -> usize {
        let key = (name_of(frame), frame.file.as_ref().map(|file| file.name.clone()));
        *self.function_indices.entry(key).or_insert_with(|| {
            let (own, total) = (Counts::default(), Counts::default());
            self.functions.push(Function { name: name_of(frame), file: frame.file.clone(), calls: 0, own, total });
            self.functions.len() - 1
        })
    }

    fn child(&mut self, parent: Option<usize>, frame: &Frame) -> usize {
        let function = self.function(frame);
        *self.node_indices.entry((parent, function)).or_insert_with(|| {
            self.nodes.push(Node { parent, function, counts: Counts::default() });
            self.nodes.len() - 1
        })
    }

    /// Adds a site that has these frames, under its caller's node, and returns the site's own node. The code of
    /// `kscript.h` counts as its caller's.
    fn add(&mut self, caller: Option<usize>, frames: &[Frame], site: &Site) -> usize {
        let (outermost, inlined) = (&frames[frames.len() - 1], &frames[..frames.len() - 1]);
        let mut node = match caller {
            Some(caller) if is_in_header(outermost) => caller,
            _ => self.child(caller, outermost),
        };
        if site.entered > 0 {
            let function = self.function(outermost);
            self.functions[function].calls += site.entered;
        }
        for frame in inlined.iter().rev().filter(|frame| !is_in_header(frame)) {
            node = self.child(Some(node), frame);
        }
        self.nodes[node].counts += &site.counts;
        node
    }

    /// Sums the nodes into the lists of functions and of stacks.
    fn finish(mut self, places: &mut Places) {
        let mut stacks = BTreeMap::<_, Counts>::new();
        for node in self.nodes.iter().filter(|node| node.counts.instructions > 0) {
            let chain = std::iter::successors(Some(node), |node| node.parent.map(|parent| &self.nodes[parent]));
            let mut functions: Vec<_> = chain.map(|node| node.function).collect();
            let names: Vec<_> = functions.iter().rev().map(|&function| self.functions[function].name.clone()).collect();
            *stacks.entry(names).or_default() += &node.counts;
            self.functions[node.function].own += &node.counts;
            // A recursive function is in the chain several times, but its total must count the node once.
            functions.sort_unstable();
            functions.dedup();
            for function in functions {
                self.functions[function].total += &node.counts;
            }
        }
        self.functions.retain(|function| function.total.instructions > 0);
        self.functions.sort_by_key(|function| (Reverse(function.own.cycles), function.name.clone()));
        places.functions = self.functions;
        places.stacks = stacks.into_iter().collect();
    }
}

/// Names a function that has no symbol. `entry` is the address at which its caller entered it. In a library, the offset
/// says more than the address.
fn name_by_address(program: &Program, pc: u64, entry: u64) -> String {
    let Some(library) = program.symbols().object_at(pc).filter(|object| !object.is_executable()) else {
        return format!("{entry:#x}");
    };
    let start = program.symbols().function_range(pc).map_or(entry, |code| code.start);
    match library.range().contains(&start) {
        true => format!("{}+{:#x}", library.name(), start.wrapping_sub(library.bias())),
        // The call came through another object, as one for the loader's resolver does.
        false => library.name().to_owned(),
    }
}

/// Disassembles an instruction from memory if the focused core still has it there, and otherwise from its file.
fn text_at(stacks: &mut Stacks, program: &Program, address: Address) -> String {
    let core = stacks.focus();
    let is_in_memory = stacks.program().id() == program.id() && program.library_at(address.0).is_none();
    let from_memory = is_in_memory.then(|| disassemble_one(stacks.target(), program, core, address).ok()).flatten();
    from_memory.or_else(|| disassemble_in_file(program, address)).map_or("(unmapped)".into(), |it| it.text)
}

fn new_instruction(text: String, pc: u64, frames: &[Frame], place: Option<Place>) -> Instruction {
    let function = frames.iter().find(|frame| !is_in_header(frame)).unwrap_or(&frames[frames.len() - 1]);
    Instruction { address: Address(pc), text, function: name_of(function), place, counts: Counts::default(), taken: 0 }
}

impl Places {
    /// Sums the profiler's sites. The first is the root, and each other comes after the site of its call.
    pub(super) fn of_sites(stacks: &mut Stacks, sites: &[Site]) -> Self {
        let trampoline = stacks.target_ref().introspection().and_then(|it| it.signal_trampoline()).unwrap_or_default();
        let mut places = Self { sites: vec![None], ..Self::default() };
        let mut tree = CallTree::default();
        let mut node_of_site = vec![None];
        let mut entry_of_call = FxHashMap::default();
        let mut lines = BTreeMap::new();
        let mut instructions = BTreeMap::new();
        for site in &sites[ROOT as usize + 1..] {
            if site.is_root() {
                node_of_site.push(None);
                places.sites.push(None);
                continue;
            }
            let program = stacks.programs().get(ProgramId(site.program));
            let entry = entry_of_call.entry(site.caller).or_insert(site.pc);
            if site.entered > 0 {
                *entry = site.pc;
            }
            let mut frames =
                if trampoline.contains(&site.pc) { signal_frames() } else { program.frames_at(site.pc) }.to_vec();
            frames[0].function.get_or_insert_with(|| name_by_address(program, site.pc, *entry).into());
            if site.entered > 0 {
                places.entries.insert((program.id(), site.pc), name_of(&frames[frames.len() - 1]));
            }
            node_of_site.push(Some(tree.add(node_of_site[site.caller as usize], &frames, site)));

            let own_place = frames.iter().find_map(|frame| Place::of(program, site.pc, frame));
            let charged = own_place.clone().or_else(|| places.of(site.caller).cloned());
            places.sites.push(charged.clone());
            if site.counts.instructions == 0 {
                continue;
            }
            if let Some(place) = charged {
                let line = lines.entry((place.file.path.clone(), place.line));
                line.or_insert(Line { place, counts: Counts::default() }).counts += &site.counts;
            }
            let instruction = instructions.entry((program.id(), site.pc)).or_insert_with(|| {
                new_instruction(text_at(stacks, program, Address(site.pc)), site.pc, &frames, own_place)
            });
            instruction.counts += &site.counts;
            instruction.taken += site.taken;
        }
        places.instructions = instructions.into_values().collect();
        places.lines = lines.into_values().collect();
        places.lines.sort_by_key(|line| Reverse(line.counts.cycles));
        tree.finish(&mut places);
        places
    }

    /// Returns the line that a site is charged to: its own or, for a library's instruction, that of the user's call.
    pub fn of(&self, site: u32) -> Option<&Place> {
        self.sites.get(site as usize)?.as_ref()
    }

    pub(super) fn function_at(&self, program: ProgramId, entry: u64) -> &str {
        self.entries.get(&(program, entry)).map_or(UNKNOWN_FUNCTION, |name| name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recursive_functions_total_counts_each_instruction_once() {
        let mut tree = CallTree::default();
        let mut parent = None;
        for (name, instructions) in [("main", 1), ("walk", 10), ("walk", 100)] {
            let node = tree.child(parent, &Frame { function: Some(name.into()), ..Frame::default() });
            tree.nodes[node].counts.instructions = instructions;
            parent = Some(node);
        }
        let mut places = Places::default();
        tree.finish(&mut places);
        let sums: Vec<_> =
            places.functions.iter().map(|it| (&*it.name, it.own.instructions, it.total.instructions)).collect();
        assert_eq!(sums, [("main", 1, 111), ("walk", 110, 110)]);
    }
}
