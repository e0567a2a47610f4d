//! A profile as a script's data.

use kscript_debugger::profile::{self, Counts, Pipe, Place, Profile, Stall, share};
use kscript_debugger::{Address, CoreId};

use crate::Session;
use crate::convert::{IntoValue, Typed};
use crate::value::Value;

record! {
    /// What a profile has in all, and for each launch, core, function, line, instruction and range. These fields lie
    /// in those tables themselves. The cycles are estimates, and the rest is exact.
    struct CountsRecord = "counts" {
        /// All that were retired.
        instructions: u64,
        /// For the profile, a launch and a range, from start to end. Otherwise the sum over the cores, with the stalls.
        cycles: u64,
        /// Cycles at waits, flags and barriers, summed over the cores.
        stalls: u64,
        /// Those for the vector pipe.
        vector_instructions: u64,
        /// Active lanes as a share of VLMAX, from 0 to 1, if any instruction heeded `vl`.
        vector_fill: Option<f64>,
        /// Bytes that instructions read.
        loaded_bytes: u64,
        /// Bytes that they wrote.
        stored_bytes: u64,
        /// Bytes of the transfers into local memory or the stack.
        dma_in_bytes: u64,
        /// Bytes of the other transfers.
        dma_out_bytes: u64,
        /// Bytes that instructions and transfers read from or wrote to global memory, outside the stack.
        global_bytes: u64,
        /// Float operations, for each active lane. A multiply-add is two. Conversions and comparisons are none.
        flops: u64,
        /// Integer operations in vector lanes, likewise.
        integer_ops: u64,
    }
}

impl From<Counts> for CountsRecord {
    fn from(counts: Counts) -> Self {
        let Counts { instructions, cycles, stalls, vector_instructions, flops, integer_ops, .. } = counts;
        Self {
            instructions,
            cycles,
            stalls,
            vector_instructions,
            vector_fill: share(counts.elements, counts.room),
            loaded_bytes: counts.loaded,
            stored_bytes: counts.stored,
            dma_in_bytes: counts.dma_in,
            dma_out_bytes: counts.dma_out,
            global_bytes: counts.global,
            flops,
            integer_ops,
        }
    }
}

/// The tables that are given as [`Counted`].
pub(crate) const COUNTED: [&str; 7] = [
    ProfileRecord::TABLE.name,
    LaunchRecord::TABLE.name,
    CoreRecord::TABLE.name,
    FunctionRecord::TABLE.name,
    LineRecord::TABLE.name,
    InstructionRecord::TABLE.name,
    RangeRecord::TABLE.name,
];

/// A table that also has the fields of the counts.
pub(super) struct Counted<T>(T, Counts);

impl<T: Typed> Typed for Counted<T> {
    fn type_name() -> String {
        T::type_name()
    }
}

impl<T: IntoValue> IntoValue for Counted<T> {
    fn into_value(self) -> Value {
        match (self.0.into_value(), CountsRecord::from(self.1).into_value()) {
            (Value::Table(own), Value::Table(counts)) => Value::Table([own, counts].concat()),
            (other, _) => other,
        }
    }
}

record! {
    /// Where a run's time went. It has the fields of counts too.
    struct ProfileRecord = "profile" {
        /// The summary that `kscript profile` prints.
        text: String,
        /// Says that the cycles are estimates.
        note: String,
        /// What the run loses most to.
        bottleneck: BottleneckRecord,
        /// Of the cycles with a transfer under way, the share in which its core worked, if there were any.
        overlap: Option<f64>,
        /// The busiest core's work as a multiple of the mean, [phase by phase](profiling.md#the-bottleneck).
        imbalance: f64,
        /// The cycles for which each pipe was busy, over all the cores.
        pipes: PipesRecord,
        /// In order.
        launches: Vec<Counted<LaunchRecord>>,
        /// Those that a launch has had.
        cores: Vec<Counted<CoreRecord>>,
        /// The costliest first. Inlined ones count too.
        functions: Vec<Counted<FunctionRecord>>,
        /// The costliest first. A library's work counts for the line that called it.
        lines: Vec<Counted<LineRecord>>,
        /// Each instruction that ran, in order of address.
        code: Vec<Counted<InstructionRecord>>,
        /// Each chain of calls.
        stacks: Vec<StackRecord>,
        /// One for each id of `TRACE_START`, in order of id.
        ranges: Vec<Counted<RangeRecord>>,
        /// All the model's parameters.
        timing: Value,
        /// The limits that the profile reached.
        warnings: Vec<String>,
    }
}

record! {
    /// See [the summary](profiling.md#the-bottleneck).
    struct BottleneckRecord = "bottleneck" {
        /// `dma`, `bandwidth`, `imbalance`, `sync`, `vector` or `scalar`.
        kind: String,
        /// In words.
        message: String,
        /// The one that is overloaded, or is waited for most.
        core: Option<u64>,
        /// That of the longest wait or the hottest line.
        file: Option<String>,
        /// Its line.
        line: Option<u64>,
    }
}

record! {
    /// The cycles with an instruction or a transfer under way in each pipe.
    struct PipesRecord = "pipes" {
        /// Every instruction passes through it.
        scalar: u64,
        /// It works while the scalar pipe goes on.
        vector: u64,
        /// With the latency.
        dma_in: u64,
        /// Likewise.
        dma_out: u64,
    }
}

record! {
    /// The cycles for which a core's scalar pipe was held up.
    struct WaitsRecord = "waits" {
        /// By its vector pipe. These are work, and no stalls.
        vector: u64,
        /// By its transfers.
        dma: u64,
        /// At flags.
        flag: u64,
        /// At barriers.
        barrier: u64,
        /// At futexes, or asleep.
        thread: u64,
    }
}

record! {
    /// A launch in a profile, with its counts.
    struct LaunchRecord = "launch profile" {
        /// Its function, or `program`.
        func: String,
        /// The cycle at which it began.
        start: u64,
        /// How many it had, with the threads.
        cores: u64,
        /// The cycles that they had between them.
        core_cycles: u64,
    }
}

record! {
    /// A core in a profile, with its counts.
    struct CoreRecord = "core profile" {
        /// Its id.
        core: u64,
        /// Its cycles, less those in which it waited for other cores.
        work: u64,
        /// What was busy.
        pipes: PipesRecord,
        /// What it waited for.
        waits: WaitsRecord,
        /// The cycles that other cores waited for it.
        awaited: u64,
        /// As the profile's.
        overlap: Option<f64>,
        /// The stack's high-water mark.
        stack_bytes: u64,
        /// Local memory's, up to the highest byte that it touched.
        local_bytes: u64,
    }
}

record! {
    /// A function in a profile, with the counts of its own code.
    struct FunctionRecord = "function profile" {
        /// Its name.
        func: String,
        /// Its source.
        file: Option<String>,
        /// How often it was launched or called, other than inline.
        calls: u64,
        /// With all that it calls.
        total: CountsRecord,
    }
}

record! {
    /// A line in a profile, with its counts.
    struct LineRecord = "line profile" {
        /// Its source.
        file: String,
        /// Its number.
        line: u64,
        /// Its function.
        func: Option<String>,
    }
}

record! {
    /// An instruction in a profile, with its counts.
    struct InstructionRecord = "instruction profile" {
        /// Where it is.
        address: Address,
        /// As assembly.
        text: String,
        /// Its function.
        func: String,
        /// Its source, unless it is a library's.
        file: Option<String>,
        /// Its line there.
        line: Option<u64>,
        /// How often it branched.
        taken: u64,
    }
}

record! {
    /// A chain of calls. Recursion is folded.
    struct StackRecord = "stack profile" {
        /// Outermost first.
        funcs: Vec<String>,
        /// Those of the innermost.
        instructions: u64,
        /// Likewise.
        cycles: u64,
    }
}

record! {
    /// All the trace ranges with one id. Its counts are their sums, with the ranges that they enclose.
    struct RangeRecord = "range profile" {
        /// As the kernel gave it.
        id: i64,
        /// The id of the range that enclosed the first.
        parent: Option<i64>,
        /// Where the first started.
        file: Option<String>,
        /// Its line.
        line: Option<u64>,
        /// How many there were.
        count: u64,
        /// The cycles of the shortest.
        shortest: u64,
        /// And of the longest.
        longest: u64,
        /// Each core's part.
        cores: Vec<RangeCoreRecord>,
    }
}

record! {
    /// One core's ranges with one id.
    struct RangeCoreRecord = "range part" {
        /// Its id.
        core: u64,
        /// How many it had.
        count: u64,
        /// Their sum.
        cycles: u64,
    }
}

fn located(place: Option<&Place>) -> (Option<String>, Option<u64>) {
    place.map(|place| (place.file.name.clone(), place.line.into())).unzip()
}

fn pipes(busy: impl Fn(Pipe) -> u64) -> PipesRecord {
    let [scalar, vector, dma_in, dma_out] = Pipe::ALL.map(busy);
    PipesRecord { scalar, vector, dma_in, dma_out }
}

fn core(profile: &Profile, id: CoreId, core: &profile::Core) -> Counted<CoreRecord> {
    let cycles = &core.cycles;
    let [dma, flag, barrier, thread] =
        [Stall::Dma, Stall::Flag, Stall::Barrier, Stall::Thread].map(|stall| cycles.stalled[stall as usize]);
    let record = CoreRecord {
        core: id.0.into(),
        work: cycles.work(),
        pipes: pipes(|pipe| cycles.busy[pipe as usize]),
        waits: WaitsRecord { vector: cycles.behind_vector, dma, flag, barrier, thread },
        awaited: cycles.awaited,
        overlap: share(cycles.transferring - cycles.exposed, cycles.transferring),
        stack_bytes: core.reach.stack,
        local_bytes: profile.local_memory(core),
    };
    Counted(record, core.counts)
}

fn range(range: profile::Range) -> Counted<RangeRecord> {
    let profile::Range { id, parent, count, shortest, longest, .. } = range;
    let (file, line) = located(range.place.as_ref());
    let cores = range.cores.iter().map(|&(core, count, cycles)| RangeCoreRecord { core: core.0.into(), count, cycles });
    Counted(RangeRecord { id, parent, file, line, count, shortest, longest, cores: cores.collect() }, range.counts)
}

pub(super) fn record(profile: &Profile) -> Counted<ProfileRecord> {
    let (places, profile::Bottleneck { kind, message, core: late, place }) = (&profile.places, profile.bottleneck());
    let (file, line) = located(place.as_ref());
    let launches = profile.launches.iter().map(|(func, span)| {
        Counted(
            LaunchRecord { func: func.clone(), start: span.start, cores: span.cores, core_cycles: span.capacity },
            span.counts,
        )
    });
    let functions = places.functions.iter().map(|it| {
        let (func, file) = (it.name.to_string(), it.file.as_ref().map(|file| file.name.clone()));
        Counted(FunctionRecord { func, file, calls: it.calls, total: it.total.into() }, it.own)
    });
    let lines = places.lines.iter().map(|profile::Line { place, counts }| {
        let func = place.function.as_deref().map(str::to_owned);
        Counted(LineRecord { file: place.file.name.clone(), line: place.line.into(), func }, *counts)
    });
    let code = places.instructions.iter().map(|it| {
        let ((file, line), func) = (located(it.place.as_ref()), it.function.to_string());
        Counted(
            InstructionRecord { address: it.address, text: it.text.clone(), func, file, line, taken: it.taken },
            it.counts,
        )
    });
    let stacks = places.stacks.iter().map(|(funcs, counts)| StackRecord {
        funcs: funcs.iter().map(ToString::to_string).collect(),
        instructions: counts.instructions,
        cycles: counts.cycles,
    });
    let record = ProfileRecord {
        text: profile.summary().trim_end().to_owned(),
        note: Profile::NOTE.to_owned(),
        bottleneck: BottleneckRecord {
            kind: kind.to_owned(),
            message,
            core: late.map(|core| core.0.into()),
            file,
            line,
        },
        overlap: profile.overlap(),
        imbalance: profile.imbalance(),
        pipes: pipes(|pipe| profile.sum(|cycles| cycles.busy[pipe as usize])),
        launches: launches.collect(),
        cores: profile.cores().map(|(id, own)| core(profile, id, own)).collect(),
        functions: functions.collect(),
        lines: lines.collect(),
        code: code.collect(),
        stacks: stacks.collect(),
        ranges: profile.ranges().into_iter().map(range).collect(),
        timing: super::timing::table(&profile.timing),
        warnings: profile.shortfalls().iter().map(ToString::to_string).collect(),
    };
    Counted(record, Counts { cycles: profile.cycles, ..profile.total })
}

functions! { DEBUGGER, (host, dbg: Session);
    /// Exact counts and estimated cycles, for all the launches up to now. It replays the run, and changes nothing.
    fn profile() -> Counted<ProfileRecord> {
        let profile = dbg.debugger().profile(false);
        dbg.pass_warnings();
        Ok(record(&profile?))
    }
}
