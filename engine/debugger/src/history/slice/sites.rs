//! Sums a slice up by instruction, and gives each instruction its place in the user's source.

use std::collections::BTreeSet;
use std::rc::Rc;

use kscript_analysis::slice::{Node, Role, Slice};
use kscript_isa::{Decoded, Immediate, Operand};
use kscript_machine::{Address, CoreId, Time};
use kscript_tensor::Number;
use rustc_hash::FxHashMap;

use super::number;
use crate::program::code::disassemble_in_file;
use crate::stack::Stacks;

/// An instruction that ran in the stretches which were searched.
pub struct Site {
    pub address: Address,
    /// This is `None` for a custom instruction.
    pub(super) decoded: Option<Decoded>,
    pub(super) length: u8,
    pub instruction: String,
    /// The innermost function there that the user wrote. An instruction of a library has none, and no line.
    pub function: Option<Rc<str>>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// The text of that line, without its indentation.
    pub source: Option<String>,
    pub runs: u64,
    /// This is `None` if none of its runs is on the slice.
    pub usage: Option<Usage>,
}

/// What an instruction gives to a slice.
pub struct Usage {
    /// Counts its runs that are on the slice.
    pub runs: u64,
    pub is_data: bool,
    /// The core and the time of the earliest of those, with its value and operands.
    pub core: CoreId,
    pub time: Time,
    pub value: Number,
    pub width: u8,
    pub operands: Vec<Number>,
    /// The time of the latest.
    pub latest: Time,
    /// Whether all of them give the same value.
    pub is_constant: bool,
    /// The instructions that give it data, those that give it addresses and lengths, and those that guard it.
    pub feeders: BTreeSet<u64>,
    pub choosers: BTreeSet<u64>,
    pub guards: BTreeSet<u64>,
}

impl Site {
    pub fn operation(&self) -> Option<String> {
        Some(self.decoded?.row.to_string())
    }

    pub fn immediate(&self) -> Option<i32> {
        self.decoded
            .filter(|it| it.row.form.immediate != Immediate::None)
            .map(|it| it.row.stated_immediate(it.immediate))
    }

    /// Names the registers in `rd`, `rs1`, `rs2` and `rs3` by their numbers, as in `x10`, `f3` and `v8`.
    pub fn registers(&self) -> [Option<String>; 4] {
        let Some(it) = self.decoded else { return Default::default() };
        let form = it.row.form;
        [(form.rd, it.rd), (form.rs1, it.rs1), (form.rs2, it.rs2), (form.rs3, it.rs3())].map(|(field, number)| {
            match field {
                Operand::None => None,
                Operand::X => Some(format!("x{number}")),
                Operand::F => Some(format!("f{number}")),
                Operand::Lanes(_) | Operand::Mask | Operand::First(_) | Operand::Whole(..) => {
                    Some(format!("v{number}"))
                }
            }
        })
    }
}

pub(super) fn describe(stacks: &Stacks, slice: &Slice) -> Vec<Site> {
    let mut texts = FxHashMap::default();
    let sites = slice.sites.iter().zip(usages(slice)).map(|(site, usage)| {
        let (program, address) = (stacks.program_of(site.core), Address(site.pc));
        let frames = program.frames_at(site.pc);
        let own = frames.iter().find(|frame| Stacks::is_own_code(program, site.pc, frame));
        let (file, line) = (own.and_then(|it| Some(it.file.as_ref()?.name.clone())), own.and_then(|it| it.line));
        let source = file.as_ref().zip(line).and_then(|(file, line)| {
            let lines = texts.entry(file.clone()).or_insert_with(|| program.sources().read(file).unwrap_or_default().1);
            Some(lines.get((line as usize).checked_sub(1)?)?.trim().to_owned())
        });
        let xlen = program.image().xlen;
        let in_file = disassemble_in_file(program, address).map(|it| it.text);
        let text = in_file.or_else(|| kscript_isa::disassemble(xlen, site.pc, site.word)).unwrap_or_default();
        Site {
            address,
            decoded: kscript_isa::decode(xlen, site.word),
            length: site.length,
            instruction: text.split_whitespace().collect::<Vec<_>>().join(" "),
            function: own.and_then(|it| it.function.clone()),
            column: own.and_then(|it| it.column),
            file,
            line,
            source,
            runs: site.runs,
            usage,
        }
    });
    sites.collect()
}

fn usages(slice: &Slice) -> Vec<Option<Usage>> {
    let mut usages: Vec<Option<Usage>> = slice.sites.iter().map(|_| None).collect();
    let mut earliest: Vec<Option<&Node>> = vec![None; slice.sites.len()];
    for (node, site) in slice.nodes.iter().rev().filter_map(|node| Some((node, node.site? as usize))) {
        let first = *earliest[site].get_or_insert(node);
        let usage = usages[site].get_or_insert_with(|| Usage {
            runs: slice.sites[site].uses,
            is_data: false,
            core: node.core,
            time: node.time,
            value: number(node.number()),
            width: node.width,
            operands: slice.operands(node).into_iter().map(number).collect(),
            latest: node.time,
            is_constant: true,
            feeders: BTreeSet::new(),
            choosers: BTreeSet::new(),
            guards: BTreeSet::new(),
        });
        usage.is_data |= node.is_data;
        usage.latest = usage.latest.max(node.time);
        usage.is_constant &= (node.value ^ first.value) << (64 - node.width.min(first.width)) == 0;
    }
    for edge in &slice.edges {
        if let [Some(consumer), Some(producer)] = [edge.consumer, edge.producer].map(|id| slice.node(id).site)
            && let Some(usage) = &mut usages[consumer as usize]
        {
            let set = match edge.role {
                Role::Data => &mut usage.feeders,
                Role::Address => &mut usage.choosers,
                Role::Guard => &mut usage.guards,
            };
            set.insert(slice.sites[producer as usize].pc);
        }
    }
    usages
}
