//! Declares `dbg:profile`, and the tables of its result. This module only renames: the debugger does the sums.

use kscript_debugger::profile::{self, Counts, Pipe, Place, Profile, Stall, share};
use kscript_debugger::{Address, CoreId};

use crate::declare::{functions, record};
use crate::functions::setup::timing::timing_table;
use crate::session::Session;
use crate::value::Value;
use crate::value::json::record_to_json;

record! {
    /// Says where a run's time went. It also has the fields of counts, for the whole run.
    struct ProfileRecord = "profile" extends counts: CountsRecord {
        /// Holds the summary that `kscript profile` prints.
        text: String,
        /// Holds a sentence which warns that the cycles are estimates.
        note: String,
        /// Says what the run loses most time to.
        bottleneck: BottleneckRecord,
        /// Says how well transfers are hidden. Of the cycles with a transfer under way, it is the share in which that
        /// transfer's core also worked. It is missing if there was no transfer.
        overlap: Option<f64>,
        /// Gives the busiest core's work as a multiple of the mean, [phase by
        /// phase](../checking/profiling.md#the-bottleneck).
        imbalance: f64,
        /// Counts the cycles for which each pipe was busy, summed over the cores.
        pipes: PipesRecord,
        /// Lists the launches in order.
        launches: Vec<LaunchRecord>,
        /// Lists the cores that took part in a launch.
        cores: Vec<CoreRecord>,
        /// Lists the functions, the costliest first. Inlined functions are among them.
        functions: Vec<FunctionRecord>,
        /// Lists the source lines, the costliest first. A library's work counts for the line that called it.
        lines: Vec<LineRecord>,
        /// Lists the instructions that ran, in order of address.
        code: Vec<InstructionRecord>,
        /// Lists the chains of calls that ran.
        stacks: Vec<StackRecord>,
        /// Lists one entry for each id that was given to `TRACE_START`, in order of id.
        ranges: Vec<RangeRecord>,
        /// Holds all the parameters of the timing model.
        timing: Value,
        /// Describes each limit that the profiler reached.
        warnings: Vec<String>,
    }
}

record! {
    /// Counts the work of one part of a profile. The profile itself has these fields, and so has each of its launches,
    /// cores, functions, lines, instructions and ranges. The cycles are estimates, and the rest is exact.
    struct CountsRecord = "counts" {
        /// Counts the instructions that were retired.
        instructions: u64,
        /// Counts the cycles, with the stalls. For the profile, a launch and a range, they run from its start to its
        /// end. For the other parts, they are summed over the cores.
        cycles: u64,
        /// Counts the cycles spent at waits, flags and barriers, summed over the cores.
        stalls: u64,
        /// Counts the instructions that went to the vector pipe.
        vector_instructions: u64,
        /// Gives the active lanes as a share of VLMAX, from 0 to 1. It is missing if no instruction depended on `vl`.
        vector_fill: Option<f64>,
        /// Counts the bytes that instructions read.
        loaded_bytes: u64,
        /// Counts the bytes that instructions wrote.
        stored_bytes: u64,
        /// Counts the bytes of the transfers into local memory or the stack.
        dma_in_bytes: u64,
        /// Counts the bytes of the transfers to anywhere else.
        dma_out_bytes: u64,
        /// Counts the bytes that instructions and transfers read from or wrote to global memory, outside the stack.
        global_bytes: u64,
        /// Counts the float operations, once for each active lane. A multiply-add is two, and a conversion or a
        /// comparison is none.
        flops: u64,
        /// Counts the integer operations of vector instructions, once for each active lane.
        integer_ops: u64,
    }
}

record! {
    /// Says what a run loses most time to. [Profiles](../checking/profiling.md#the-bottleneck) explains how it is
    /// chosen.
    struct BottleneckRecord = "bottleneck" {
        /// Names the loss: `dma`, `bandwidth`, `imbalance`, `sync`, `vector` or `scalar`.
        kind: String,
        /// Describes the loss in words.
        message: String,
        /// Gives the number of the core that is overloaded, or that is waited for most.
        core: Option<u64>,
        /// Names the source file of the longest wait, or of the hottest line.
        file: Option<String>,
        /// Gives the line in that file.
        line: Option<u64>,
    }
}

record! {
    /// Counts the cycles in which each pipe had an instruction or a transfer under way.
    struct PipesRecord = "pipes" {
        /// Counts the cycles of the scalar pipe, which every instruction passes through.
        scalar: u64,
        /// Counts the cycles of the vector pipe, which works while the scalar pipe goes on.
        vector: u64,
        /// Counts the cycles of transfers into local memory or the stack, with their latency.
        dma_in: u64,
        /// Counts the cycles of transfers to anywhere else, with their latency.
        dma_out: u64,
    }
}

record! {
    /// Counts the cycles for which a core's scalar pipe was held up.
    struct WaitsRecord = "waits" {
        /// Counts the cycles spent waiting for the core's vector pipe. These count as work, and not as stalls.
        vector: u64,
        /// Counts the cycles spent waiting for the core's transfers.
        dma: u64,
        /// Counts the cycles spent waiting at flags.
        flag: u64,
        /// Counts the cycles spent waiting at barriers.
        barrier: u64,
        /// Counts the cycles spent waiting at futexes, or asleep.
        thread: u64,
    }
}

record! {
    /// Describes one launch in a profile. It also has the fields of counts.
    struct LaunchRecord = "launch profile" extends counts: CountsRecord {
        /// Names the function that was launched. It is `program` for a whole program.
        func: String,
        /// Gives the cycle at which the launch began.
        start: u64,
        /// Counts the launch's cores, including its threads.
        cores: u64,
        /// Counts the cycles that those cores had between them.
        core_cycles: u64,
    }
}

record! {
    /// Describes one core in a profile. It also has the fields of counts.
    struct CoreRecord = "core profile" extends counts: CountsRecord {
        /// Gives the core's number.
        core: u64,
        /// Counts the core's cycles, less those in which it waited for other cores.
        work: u64,
        /// Counts the cycles for which each of the core's pipes was busy.
        pipes: PipesRecord,
        /// Counts the cycles for which the core waited, by their cause.
        waits: WaitsRecord,
        /// Counts the cycles for which other cores waited for this one.
        awaited: u64,
        /// Says how well the core's transfers are hidden. Of the cycles with one under way, it is the share in which
        /// the core also worked.
        overlap: Option<f64>,
        /// Counts the most bytes that the core's stack held.
        stack_bytes: u64,
        /// Counts the bytes of local memory, up to the highest one that the core touched.
        local_bytes: u64,
    }
}

record! {
    /// Describes one function in a profile. It also has the fields of counts, for the function's own code.
    struct FunctionRecord = "function profile" extends counts: CountsRecord {
        /// Names the function.
        func: String,
        /// Names the function's source file.
        file: Option<String>,
        /// Counts the times that the function was launched or called. Inlined copies do not count.
        calls: u64,
        /// Counts the work of the function together with all that it calls.
        total: CountsRecord,
    }
}

record! {
    /// Describes one source line in a profile. It also has the fields of counts.
    struct LineRecord = "line profile" extends counts: CountsRecord {
        /// Names the source file.
        file: String,
        /// Gives the line's number.
        line: u64,
        /// Names the function that the line is in.
        func: Option<String>,
    }
}

record! {
    /// Describes one instruction in a profile. It also has the fields of counts.
    struct InstructionRecord = "instruction profile" extends counts: CountsRecord {
        /// Gives the address of the instruction.
        address: Address,
        /// Holds the instruction as assembly.
        text: String,
        /// Names the function that the instruction is in.
        func: String,
        /// Names the instruction's source file, unless it belongs to a library.
        file: Option<String>,
        /// Gives the instruction's line in that file.
        line: Option<u64>,
        /// Counts the times that the instruction branched.
        taken: u64,
    }
}

record! {
    /// Describes one chain of calls in a profile. Recursive calls are merged into the function's outermost call.
    struct StackRecord = "stack profile" {
        /// Names the functions, outermost first.
        funcs: Vec<String>,
        /// Counts the instructions that the innermost function ran in this chain.
        instructions: u64,
        /// Counts the cycles that the innermost function took in this chain.
        cycles: u64,
    }
}

record! {
    /// Describes all the trace ranges that have one id. It also has the fields of counts, which are summed over those
    /// ranges and include the ranges that they enclose.
    struct RangeRecord = "range profile" extends counts: CountsRecord {
        /// Gives the id that the kernel passed to `TRACE_START`.
        id: i64,
        /// Gives the id of the range that enclosed the first of these.
        parent: Option<i64>,
        /// Names the source file in which the first range started.
        file: Option<String>,
        /// Gives the line at which the first range started.
        line: Option<u64>,
        /// Counts the ranges.
        count: u64,
        /// Counts the cycles of the shortest range.
        shortest: u64,
        /// Counts the cycles of the longest range.
        longest: u64,
        /// Lists each core's part of the ranges.
        cores: Vec<RangeCoreRecord>,
    }
}

record! {
    /// Describes one core's trace ranges that have one id.
    struct RangeCoreRecord = "range part" {
        /// Gives the core's number.
        core: u64,
        /// Counts the core's ranges.
        count: u64,
        /// Counts the cycles of all those ranges together.
        cycles: u64,
    }
}

fn file_and_line(place: Option<&Place>) -> (Option<String>, Option<u64>) {
    place.map(|place| (place.file.name.clone(), place.line.into())).unzip()
}

impl From<Counts> for CountsRecord {
    fn from(counts: Counts) -> Self {
        Self {
            instructions: counts.instructions,
            cycles: counts.cycles,
            stalls: counts.stalls,
            vector_instructions: counts.vector_instructions,
            vector_fill: share(counts.elements, counts.room),
            loaded_bytes: counts.loaded,
            stored_bytes: counts.stored,
            dma_in_bytes: counts.dma_in,
            dma_out_bytes: counts.dma_out,
            global_bytes: counts.global,
            flops: counts.flops,
            integer_ops: counts.integer_ops,
        }
    }
}

impl From<profile::Bottleneck> for BottleneckRecord {
    fn from(profile::Bottleneck { kind, message, core, place }: profile::Bottleneck) -> Self {
        let (file, line) = file_and_line(place.as_ref());
        Self { kind: kind.to_owned(), message, core: core.map(|core| core.0.into()), file, line }
    }
}

impl PipesRecord {
    fn new(busy_cycles: impl Fn(Pipe) -> u64) -> Self {
        let [scalar, vector, dma_in, dma_out] = Pipe::ALL.map(busy_cycles);
        Self { scalar, vector, dma_in, dma_out }
    }
}

impl CoreRecord {
    fn new(profile: &Profile, id: CoreId, core: &profile::Core) -> Self {
        let cycles = &core.cycles;
        let stalled = |stall: Stall| cycles.stalled[stall as usize];
        Self {
            core: id.0.into(),
            work: cycles.work(),
            pipes: PipesRecord::new(|pipe| cycles.busy[pipe as usize]),
            waits: WaitsRecord {
                vector: cycles.behind_vector,
                dma: stalled(Stall::Dma),
                flag: stalled(Stall::Flag),
                barrier: stalled(Stall::Barrier),
                thread: stalled(Stall::Thread),
            },
            awaited: cycles.awaited,
            overlap: share(cycles.transferring - cycles.exposed, cycles.transferring),
            stack_bytes: core.reach.stack,
            local_bytes: profile.local_memory(core),
            counts: core.counts.into(),
        }
    }
}

impl From<profile::Range> for RangeRecord {
    fn from(range: profile::Range) -> Self {
        let profile::Range { id, parent, count, shortest, longest, .. } = range;
        let (file, line) = file_and_line(range.place.as_ref());
        let cores =
            range.cores.iter().map(|&(core, count, cycles)| RangeCoreRecord { core: core.0.into(), count, cycles });
        Self { id, parent, file, line, count, shortest, longest, cores: cores.collect(), counts: range.counts.into() }
    }
}

impl From<&Profile> for ProfileRecord {
    fn from(profile: &Profile) -> Self {
        let places = &profile.places;
        let launches = profile.launches.iter().map(|(func, span)| LaunchRecord {
            func: func.clone(),
            start: span.start,
            cores: span.cores,
            core_cycles: span.capacity,
            counts: span.counts.into(),
        });
        let functions = places.functions.iter().map(|function| FunctionRecord {
            func: function.name.to_string(),
            file: function.file.as_ref().map(|file| file.name.clone()),
            calls: function.calls,
            total: function.total.into(),
            counts: function.own.into(),
        });
        let lines = places.lines.iter().map(|line| LineRecord {
            file: line.place.file.name.clone(),
            line: line.place.line.into(),
            func: line.place.function.as_deref().map(str::to_owned),
            counts: line.counts.into(),
        });
        let code = places.instructions.iter().map(|instruction| {
            let (file, line) = file_and_line(instruction.place.as_ref());
            InstructionRecord {
                address: instruction.address,
                text: instruction.text.clone(),
                func: instruction.function.to_string(),
                file,
                line,
                taken: instruction.taken,
                counts: instruction.counts.into(),
            }
        });
        let stacks = places.stacks.iter().map(|(funcs, counts)| StackRecord {
            funcs: funcs.iter().map(ToString::to_string).collect(),
            instructions: counts.instructions,
            cycles: counts.cycles,
        });
        Self {
            text: profile.summary().trim_end().to_owned(),
            note: Profile::NOTE.to_owned(),
            bottleneck: profile.bottleneck().into(),
            overlap: profile.overlap(),
            imbalance: profile.imbalance(),
            pipes: PipesRecord::new(|pipe| profile.sum(|cycles| cycles.busy[pipe as usize])),
            launches: launches.collect(),
            cores: profile.cores().map(|(id, core)| CoreRecord::new(profile, id, core)).collect(),
            functions: functions.collect(),
            lines: lines.collect(),
            code: code.collect(),
            stacks: stacks.collect(),
            ranges: profile.ranges().into_iter().map(RangeRecord::from).collect(),
            timing: timing_table(&profile.timing),
            warnings: profile.shortfalls().iter().map(ToString::to_string).collect(),
            counts: Counts { cycles: profile.cycles, ..profile.total }.into(),
        }
    }
}

/// Gives a profile as `ks.json(dbg:profile())` would, for a report.
pub fn profile_json(profile: &Profile) -> serde_json::Value {
    record_to_json(ProfileRecord::from(profile))
}

functions! { DEBUGGER, (dbg: Session);
    /// Gives exact counts and estimated cycles, for all the launches up to now. It replays the run, and changes
    /// nothing.
    fn profile() -> ProfileRecord {
        let profile = dbg.debugger().profile(false);
        dbg.pass_warnings();
        Ok(ProfileRecord::from(&profile?))
    }
}
