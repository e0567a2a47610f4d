//! Runs the launches of a slice again with changed instructions, and reads what its value then comes to.
//!
//! The trials run on a machine of their own, so the real run stays as it is.

use kscript_isa::{Edit, Flow, Operand, Xlen, disassemble};
pub use kscript_machine::TrialEnding;
use kscript_machine::{Address, Config, Nudge, NudgedRegister, Register, Time, Trial, Trials};
use kscript_tensor::{Number, Tensor};

use super::{Site, Slice};
use crate::error::{Result, refuse};
use crate::history::timeline::Timeline;

/// By default, a trial may take twice as long as the real run and this many more instructions.
const SPARE_INSTRUCTIONS: u64 = 10_000;
/// This register stands in for an `x0` that is added to. It is `tp`, which ordinary code leaves alone.
const SPARE: u8 = 4;

/// A change to every run of the instruction at an address.
pub struct Change {
    pub address: Address,
    pub alteration: Alteration,
}

pub enum Alteration {
    Edits(Vec<Edit>),
    /// This is added to the bits of a scalar register.
    Add(Target, i64),
}

/// The instruction's result, or one of its operands. An operand's register keeps its own value afterwards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Rd,
    Rs1,
    Rs2,
}

#[derive(Clone, Copy, Default)]
pub struct TrialOptions {
    /// The time at which the trial stops.
    pub until: Option<Time>,
    pub vlen: Option<u64>,
}

pub struct Outcome {
    pub ending: TrialEnding,
    /// The time at which it ended.
    pub time: Time,
    /// The work that the trial took, in instructions.
    pub cost: u64,
    pub exit_code: Option<i32>,
    /// The slice's number at the end, if that is in memory.
    pub value: Option<Number>,
    /// The whole buffer that the slice is from.
    pub output: Option<Tensor>,
    /// The first edited instruction, as assembly.
    pub instruction: Option<String>,
}

pub(crate) fn trial(
    timeline: &mut Timeline,
    slice: &Slice,
    changes: &[Change],
    options: TrialOptions,
) -> Result<Option<Outcome>> {
    timeline.check_interrupt()?;
    if timeline.changes().has_undone(slice.revision, slice.position.time) {
        return refuse!("this slice is no longer part of the run, since the past was changed before it");
    }
    let xlen = timeline.target().xlen();
    let mut trial = Trial::default();
    for Change { address, alteration } in changes {
        let Some(site) = slice.sites.iter().find(|site| site.address == *address) else {
            return refuse!("the slice has no instruction at {address}");
        };
        if add_change(&mut trial, xlen, site, alteration).is_none() {
            return Ok(None);
        }
    }
    let (mut kept, mut other) = (slice.trials.borrow_mut(), None);
    let trials = match if options.vlen.is_some() { &mut other } else { &mut *kept } {
        Some(trials) => trials,
        empty => empty.insert(new_trials(timeline, slice, options.vlen)?),
    };
    let since_start = |time: Time| time.0.saturating_sub(trials.start().0);
    trial.limit = options.until.map_or(2 * since_start(slice.position.time) + SPARE_INSTRUCTIONS, since_start);
    let (ending, cost) = trials.run(&trial);
    let machine = trials.machine();
    let value = slice.root.as_ref().and_then(|(cell, _)| {
        let mut bytes = vec![0; slice.dtype.size()];
        let start = cell.memory().filter(|_| cell.bits.len() == 8 * bytes.len())?.start;
        machine.read(cell.core, Address(start), &mut bytes).ok()?;
        Some(slice.dtype.read(&bytes))
    });
    let read = |core, address, bytes: &mut [u8]| Ok(machine.read(core, address, bytes)?);
    let output = slice.buffer.as_ref().and_then(|(buffer, _)| buffer.read_with(read).ok());
    let instruction = trial
        .substitutes
        .first()
        .filter(|_| trial.nudges.is_empty())
        .and_then(|&(pc, word)| disassemble(xlen, pc, word));
    Ok(Some(Outcome { ending, time: machine.time(), cost, exit_code: machine.exit_code(), value, output, instruction }))
}

/// Prepares a machine at the start of the earliest launch that the slice draws on.
fn new_trials(timeline: &mut Timeline, slice: &Slice, vlen: Option<u64>) -> Result<Trials> {
    let earliest = slice.sites.iter().filter_map(|site| Some(site.usage.as_ref()?.time)).min();
    let starts = timeline.launches().all().iter().map(|launch| launch.time());
    let start = starts.filter(|&start| start <= earliest.unwrap_or(slice.position.time)).max();
    let start = start.unwrap_or(timeline.launches().beginning().time);
    let inputs = timeline.log()?.inputs_before(slice.position).map(|(position, input)| (position.time, input.clone()));
    let mut inputs: Vec<_> = inputs.collect();
    inputs.reverse();
    let config = timeline.observers()?.config();
    let config = Config { vlen: vlen.unwrap_or(config.vlen), ..config.clone() };
    Ok(Trials::new(timeline.stacks().programs().first().image(), config, inputs, start)?)
}

fn add_change(trial: &mut Trial, xlen: Xlen, site: &Site, alteration: &Alteration) -> Option<()> {
    let (decoded, address) = (site.decoded?, site.address.0);
    match *alteration {
        Alteration::Edits(ref edits) => {
            trial
                .substitutes
                .push((address, edits.iter().try_fold(decoded.word, |word, edit| edit.apply(xlen, word))?));
        }
        Alteration::Add(..) if matches!(decoded.row.flow, Flow::Jump | Flow::System) => return None,
        Alteration::Add(target, amount) => {
            let register = |field, number| match field {
                Operand::X if number != 0 => Some(Register::X(number)),
                Operand::F => Some(Register::F(number)),
                _ => None,
            };
            let form = decoded.row.form;
            let result = register(form.rd, decoded.rd);
            let (field, number, to_spare) = match target {
                Target::Rd => (form.rd, decoded.rd, None),
                Target::Rs1 => (form.rs1, decoded.rs1, Some(Edit::Rs1(SPARE))),
                Target::Rs2 => (form.rs2, decoded.rs2, Some(Edit::Rs2(SPARE))),
            };
            let (register, role) = match register(field, number) {
                Some(register) if target == Target::Rd => (register, NudgedRegister::Result),
                Some(register) if result == Some(register) => (register, NudgedRegister::OperandAndResult),
                Some(register) => (register, NudgedRegister::Operand),
                None if field == Operand::X => {
                    trial.substitutes.push((address, to_spare?.apply(xlen, decoded.word)?));
                    (Register::X(SPARE), NudgedRegister::Zero)
                }
                None => return None,
            };
            let next = address.wrapping_add(site.length.into());
            let taken = if decoded.row.flow == Flow::Branch {
                address.wrapping_add_signed(decoded.immediate.into())
            } else {
                next
            };
            trial.nudges.push(Nudge { address, successors: [next, taken], register, amount, role });
        }
    }
    Some(())
}
