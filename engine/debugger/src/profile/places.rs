//! Gives the profiler's counts to functions, lines, instructions and stacks.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use kscript_analysis::profile::{Counts, ROOT, Site};
use kscript_machine::Address;
use kscript_symbols::{Frame, SourceFile};
use rustc_hash::FxHashMap;

use crate::Debugger;
use crate::frames::is_in_header;
use crate::libraries::Libraries;

/// A line of the user's source.
#[derive(Clone)]
pub struct Place {
    pub file: Rc<SourceFile>,
    pub line: u32,
    pub function: Option<Rc<str>>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name.rsplit('/').next().unwrap_or_default(), self.line)
    }
}

pub struct Function {
    pub name: Rc<str>,
    pub file: Option<Rc<SourceFile>>,
    /// An inlined call is none.
    pub calls: u64,
    pub own: Counts,
    /// With what it calls.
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
    /// `None` in a library.
    pub place: Option<Place>,
    pub counts: Counts,
    pub taken: u64,
}

struct Stack {
    outer: Option<usize>,
    function: usize,
    counts: Counts,
}

/// The lists have the costliest first, but for the instructions, which are in order.
#[derive(Default)]
pub struct Places {
    pub functions: Vec<Function>,
    pub lines: Vec<Line>,
    pub instructions: Vec<Instruction>,
    /// Each with its functions, outermost first, in alphabetical order.
    pub stacks: Vec<(Vec<Rc<str>>, Counts)>,
    /// For each site.
    sites: Vec<Option<Place>>,
    /// The function of each address at which one was entered.
    entries: FxHashMap<u64, Rc<str>>,
}

/// The user's own code.
pub(super) struct Own(Rc<Libraries>);

impl Own {
    pub fn has(&self, pc: u64) -> bool {
        self.0.is_own(pc)
    }

    /// The frame's line, unless it is in a library, the header or a system's header.
    pub fn place(&self, pc: u64, frame: &Frame) -> Option<Place> {
        let (file, line) = frame.file.clone().zip(frame.line)?;
        let has = |name: &str| file.path.iter().any(|folder| folder == name);
        let is_systems =
            has("include") && (has("c++") || has("libcxx") || has("clang") || file.path.starts_with("/usr"));
        (self.has(pc) && !is_systems && !is_in_header(frame)).then(|| Place {
            file,
            line,
            function: frame.function.clone(),
        })
    }
}

#[derive(Default)]
struct Tree {
    functions: Vec<Function>,
    numbers: FxHashMap<(Rc<str>, Option<String>), usize>,
    stacks: Vec<Stack>,
    known: FxHashMap<(Option<usize>, usize), usize>,
}

fn name(frame: &Frame) -> Rc<str> {
    frame.function.clone().unwrap_or_else(|| "(unknown)".into())
}

impl Tree {
    fn function(&mut self, frame: &Frame) -> usize {
        *self.numbers.entry((name(frame), frame.file.as_ref().map(|file| file.name.clone()))).or_insert_with(|| {
            let none = Counts::default();
            self.functions.push(Function {
                name: name(frame),
                file: frame.file.clone(),
                calls: 0,
                own: none,
                total: none,
            });
            self.functions.len() - 1
        })
    }

    fn within(&mut self, outer: Option<usize>, frame: &Frame) -> usize {
        let function = self.function(frame);
        *self.known.entry((outer, function)).or_insert_with(|| {
            self.stacks.push(Stack { outer, function, counts: Counts::default() });
            self.stacks.len() - 1
        })
    }

    fn sum_up(mut self, places: &mut Places) {
        let mut stacks = BTreeMap::<_, Counts>::new();
        for stack in self.stacks.iter().filter(|stack| stack.counts.instructions > 0) {
            let chain = std::iter::successors(Some(stack), |stack| stack.outer.map(|outer| &self.stacks[outer]));
            let mut functions: Vec<_> = chain.map(|stack| stack.function).collect();
            let names: Vec<_> = functions.iter().rev().map(|&function| self.functions[function].name.clone()).collect();
            *stacks.entry(names).or_default() += &stack.counts;
            self.functions[stack.function].own += &stack.counts;
            functions.sort_unstable();
            functions.dedup();
            functions.into_iter().for_each(|function| self.functions[function].total += &stack.counts);
        }
        self.functions.retain(|function| function.total.instructions > 0);
        self.functions.sort_by_key(|function| (Reverse(function.own.cycles), function.name.clone()));
        (places.functions, places.stacks) = (self.functions, stacks.into_iter().collect());
    }
}

impl Places {
    /// Its own line or, for a library's instruction, that of the user's call.
    pub fn of(&self, site: u32) -> Option<&Place> {
        self.sites.get(site as usize)?.as_ref()
    }

    pub(super) fn function_at(&self, entry: u64) -> &str {
        self.entries.get(&entry).map_or("(unknown)", |name| name)
    }
}

impl Debugger {
    pub(super) fn own_code(&self) -> Own {
        Own(self.library_map())
    }

    /// A site comes after its caller's.
    pub(super) fn place_sites(&mut self, sites: &[Site]) -> Places {
        let (own, mut tree, mut places) = (self.own_code(), Tree::default(), Places::default());
        let (mut lines, mut instructions, mut stacks) = (BTreeMap::new(), BTreeMap::new(), vec![None]);
        let mut entries = FxHashMap::default();
        places.sites.push(None);
        for site in &sites[ROOT as usize + 1..] {
            let mut frames = self.places(site.pc).to_vec();
            // With no symbols, a function is known by where its callers first entered it.
            let entry = if site.entered > 0 { site.pc } else { entries.get(&site.caller).copied().unwrap_or(site.pc) };
            entries.insert(site.caller, entry);
            frames[0].function.get_or_insert_with(|| format!("{entry:#x}").into());
            let (outermost, inlined) = (&frames[frames.len() - 1], &frames[..frames.len() - 1]);
            let mut stack = match stacks[site.caller as usize] {
                Some(outer) if is_in_header(outermost) => outer,
                outer => tree.within(outer, outermost),
            };
            if site.entered > 0 {
                let function = tree.function(outermost);
                tree.functions[function].calls += site.entered;
                places.entries.insert(site.pc, name(outermost));
            }
            for frame in inlined.iter().rev().filter(|frame| !is_in_header(frame)) {
                stack = tree.within(Some(stack), frame);
            }
            tree.stacks[stack].counts += &site.counts;
            stacks.push(Some(stack));

            let here = frames.iter().find_map(|frame| own.place(site.pc, frame));
            places.sites.push(here.clone().or_else(|| places.of(site.caller).cloned()));
            if site.counts.instructions == 0 {
                continue;
            }
            if let Some(Some(place)) = places.sites.last() {
                let new = || Line { place: place.clone(), counts: Counts::default() };
                lines.entry((place.file.path.clone(), place.line)).or_insert_with(new).counts += &site.counts;
            }
            let instruction = instructions.entry(site.pc).or_insert_with(|| Instruction {
                address: Address(site.pc),
                text: self.instruction(Address(site.pc)).map_or_else(|_| "(unmapped)".into(), |it| it.text),
                function: name(frames.iter().find(|frame| !is_in_header(frame)).unwrap_or(outermost)),
                place: here,
                counts: Counts::default(),
                taken: 0,
            });
            instruction.counts += &site.counts;
            instruction.taken += site.taken;
        }
        (places.lines, places.instructions) = (lines.into_values().collect(), instructions.into_values().collect());
        places.lines.sort_by_key(|line| Reverse(line.counts.cycles));
        tree.sum_up(&mut places);
        places
    }
}
