//! The tables that a slice's methods give.

use std::collections::BTreeSet;

use kscript_debugger::Address;
use kscript_debugger::slice::{Departure, Loss, NamedStretch, Outcome, Recomputed, Site, TrialEnding, Usage};
use kscript_tensor::{Number, Tensor};

use crate::declare::record;

record! {
    /// Describes one instruction that ran while a slice was searched for. The fields after `uses` are missing if that
    /// is 0.
    struct SiteRecord = "slice site" {
        /// Gives the instruction's address, by which the other tables name it.
        address: Address,
        /// Names the innermost function there that is the user's own. In a library, this and the place are missing.
        func: Option<String>,
        /// Names the source file.
        file: Option<String>,
        /// Gives the line.
        line: Option<u64>,
        /// Gives the column.
        column: Option<u64>,
        /// Holds the text of the line.
        source: Option<String>,
        /// Holds the instruction as assembly.
        instruction: String,
        /// Gives its mnemonic, which is never an alias such as `li`.
        operation: Option<String>,
        /// Gives its immediate.
        immediate: Option<i64>,
        /// Names the register in its result field by bank and number, as in `x10`, `f3` and `v8`.
        rd: Option<String>,
        /// Names the register in its first operand field.
        rs1: Option<String>,
        /// Names the register in its second operand field.
        rs2: Option<String>,
        /// Names the register in its third operand field.
        rs3: Option<String>,
        /// Counts its runs in the stretches that were searched.
        runs: u64,
        /// Counts those of its runs that are on the slice.
        uses: u64,
        /// Says whether its result reaches the number as data, and not only through an address or a branch.
        data: Option<bool>,
        /// Gives the core of its earliest run on the slice.
        core: Option<u64>,
        /// Gives the time just before that run.
        time: Option<u64>,
        /// Gives that run's result. A value that is only moved is an integer, and a branch gives 1 if it is taken.
        value: Option<Number>,
        /// Gives the number of that result's bits that are used.
        width: Option<u64>,
        /// Lists that run's operands.
        operands: Option<Vec<Number>>,
        /// Gives the time of its latest run on the slice.
        latest: Option<u64>,
        /// Says whether all its runs on the slice give the same result.
        constant: Option<bool>,
        /// Lists the instructions that give it data.
        feeders: Option<Vec<u64>>,
        /// Lists the instructions that give it an address, a stride, an index or a vector length.
        choosers: Option<Vec<u64>>,
        /// Lists the branches, calls and masks that let it run.
        guards: Option<Vec<u64>>,
    }
}

impl SiteRecord {
    pub fn new(site: &Site) -> Self {
        let ([rd, rs1, rs2, rs3], usage) = (site.registers(), site.usage.as_ref());
        let list = |set: fn(&Usage) -> &BTreeSet<u64>| usage.map(|it| set(it).iter().copied().collect());
        Self {
            address: site.address,
            func: site.function.as_deref().map(str::to_owned),
            file: site.file.clone(),
            line: site.line.map(u64::from),
            column: site.column.map(u64::from),
            source: site.source.clone(),
            instruction: site.instruction.clone(),
            operation: site.operation(),
            immediate: site.immediate().map(i64::from),
            rd,
            rs1,
            rs2,
            rs3,
            runs: site.runs,
            uses: usage.map_or(0, |it| it.runs),
            data: usage.map(|it| it.is_data),
            core: usage.map(|it| it.core.0.into()),
            time: usage.map(|it| it.time.0),
            value: usage.map(|it| it.value),
            width: usage.map(|it| it.width.into()),
            operands: usage.map(|it| it.operands.clone()),
            latest: usage.map(|it| it.latest.0),
            constant: usage.map(|it| it.is_constant),
            feeders: list(|it| &it.feeders),
            choosers: list(|it| &it.choosers),
            guards: list(|it| &it.guards),
        }
    }
}

record! {
    /// Describes neighbouring elements of one buffer or variable.
    struct InputRecord = "slice input" {
        /// Names the buffer or the variable.
        variable: Option<String>,
        /// Names the first element.
        first: Option<String>,
        /// Names the last element.
        last: Option<String>,
        /// Gives the address of the first element.
        address: Address,
        /// Counts the bytes.
        size: u64,
        /// Gives the address of the instruction that read the last element. For elements that were not read, it is the
        /// one that read their neighbour.
        reader: Option<Address>,
        /// Gives the core of that read.
        core: u64,
        /// Gives the time just before that read.
        time: u64,
    }
}

impl InputRecord {
    pub fn new(NamedStretch { stretch, variable, first, last }: NamedStretch) -> Self {
        let (address, size) = (Address(stretch.bytes.start), stretch.bytes.end - stretch.bytes.start);
        Self {
            variable,
            first,
            last,
            address,
            size,
            reader: stretch.reader,
            core: stretch.core.0.into(),
            time: stretch.time.0,
        }
    }
}

record! {
    /// Describes what a slice gives when it is worked out again.
    struct RecomputedRecord = "recomputed" {
        /// Gives the number.
        value: Number,
        /// Counts the results of the chosen instructions that did not fit.
        losses: u64,
        /// Describes the first of those that lost an integer's bits, or else the one that rounding changed most.
        loss: Option<LossRecord>,
    }
}

impl RecomputedRecord {
    pub fn new(Recomputed { value, losses, loss }: Recomputed) -> Self {
        Self { value, losses, loss: loss.map(LossRecord::new) }
    }
}

record! {
    /// Describes one result that did not fit its type.
    struct LossRecord = "loss" {
        /// Gives the address of the instruction.
        address: Address,
        /// Gives its core.
        core: u64,
        /// Gives the time just before it ran.
        time: u64,
        /// Counts the earlier values that this instruction gives to the slice.
        earlier: u64,
        /// Gives the exact result.
        exact: Number,
        /// Gives what the instruction made of that.
        kept: Number,
        /// Gives the number of bits in the type.
        width: u64,
    }
}

impl LossRecord {
    fn new(Loss { kept, exact, width, earlier }: Loss) -> Self {
        let (core, time) = (kept.core.0.into(), kept.time.0);
        Self { address: kept.address, core, time, earlier, exact, kept: kept.value, width: width.into() }
    }
}

record! {
    /// Describes an instruction at which one slice departs from another.
    struct DepartureRecord = "departure" {
        /// Gives the address of the instruction.
        address: Address,
        /// Gives the core of its first value that the other slice lacks.
        core: u64,
        /// Gives the time just before it made that value.
        time: u64,
        /// Gives that value.
        value: Number,
        /// Counts such values.
        count: u64,
        /// Says whether one of them leads to the slice's number through nothing but values that the other slice lacks.
        reaches: bool,
    }
}

impl DepartureRecord {
    pub fn new(Departure { first, count, reaches_root }: Departure) -> Self {
        let (core, time) = (first.core.0.into(), first.time.0);
        Self { address: first.address, core, time, value: first.value, count, reaches: reaches_root }
    }
}

record! {
    /// Describes how a trial ended.
    struct TrialRecord = "trial" {
        /// This is `done`, or `limit` if the trial was stopped. It is `failed` after a fault, a failed assertion or a
        /// deadlock, and if the trial asked a hook or a file for something that the real run did not.
        ending: String,
        /// Gives the time at which it ended.
        time: u64,
        /// Estimates the work that the trial took, in instructions.
        cost: u64,
        /// Gives the program's exit code.
        exit_code: Option<i64>,
        /// Gives the slice's number at the end, if that is in memory.
        value: Option<Number>,
        /// Holds the whole buffer that the slice is from.
        output: Option<Tensor>,
        /// Counts its elements that differ from the option `expected`.
        mismatches: Option<u64>,
        /// Holds the first changed instruction as assembly. It is missing for `add`.
        instruction: Option<String>,
    }
}

impl TrialRecord {
    pub fn new(
        Outcome { ending, time, cost, exit_code, value, output, instruction }: Outcome,
        mismatches: Option<u64>,
    ) -> Self {
        let ending = match ending {
            TrialEnding::Done => "done",
            TrialEnding::AtLimit => "limit",
            TrialEnding::Failed => "failed",
        };
        Self {
            ending: ending.to_owned(),
            time: time.0,
            cost,
            exit_code: exit_code.map(i64::from),
            value,
            output,
            mismatches,
            instruction,
        }
    }
}
