//! Puts the checker's reports into words: what happened to which element, and what would fix it.

use kscript_analysis::{Cause, Kind, Origin, Problem, Report, Style, Unwritten, Use};
use kscript_machine::{Address, Fault, Status};

use super::naming::counted;
use super::race_message::{Circumstances, race};
use super::scene::Scene;
use super::sighting::{Question, Sighting};
use super::{Finding, Key};
use crate::{Debugger, Result, Stop};

fn consequence(usage: Use, here: &Sighting) -> String {
    match usage {
        Use::Branch => "decides a branch",
        Use::Address => "is used as an address",
        Use::Length => "decides the vector length",
        Use::Mask => "decides which lanes access memory",
        Use::StringFunction => "decides the result of a string function",
        Use::Argument => "is given to the device",
        Use::SystemCall => "is given to a system call",
        Use::ExitCode => "is the program's exit code",
        Use::Printed => "is printed",
        Use::Peripheral => "is written to a peripheral",
        Use::Result => "is the kernel's result",
        Use::Output(_) => return format!("reaches the output {}", here.subject.text),
    }
    .to_owned()
}

fn undefined(kind: Kind, usage: Use, origin: Origin, Scene { here, other: born, allocation }: &Scene) -> Finding {
    // The allocation is then the other place, so the message must say where the read is.
    let read = born
        .as_ref()
        .map(|born| born.spot.location())
        .filter(|read| allocation.is_some() && *read != here.spot.location());
    let subject = born.as_ref().map_or("", |born| &born.subject.text);
    let source = read.map_or(subject.to_owned(), |read| format!("the read at {read} of {subject}"));
    let (what, why) = match origin.cause() {
        Cause::Unwritten => ("the read of it", format!("it comes from {source}, which nothing had written; set that first")),
        Cause::PastEnd => ("the read of it", format!("it comes from {source}; use only what lies within")),
        Cause::Tail => (
            "the instruction that left the tail",
            "it comes from lanes past `vl`, which a tail-agnostic instruction left; use its `_tu` form, or only the first `vl` lanes".to_owned(),
        ),
        Cause::MaskedOff => (
            "the instruction that left the lanes",
            "it comes from masked-off lanes, which a mask-agnostic instruction left; use its `_mu` form, or the same mask again".to_owned(),
        ),
        _ => (
            "the instruction that set only the first lanes",
            "it comes from vector lanes that nothing had written; set all the lanes that are used".to_owned(),
        ),
    };
    let other = allocation.as_ref().map(|it| ("the allocation", &it.spot)).or(born.as_ref().map(|it| (what, &it.spot)));
    Finding::new(kind, &format!("an undefined value {}: {why}", consequence(usage, here)), &here.spot, other)
}

impl Debugger {
    pub(super) fn explain_report(&self, report: &Report, scene: &Scene, circumstances: &Circumstances) -> Finding {
        let (kind, here, there) = (report.kind, &scene.here, scene.other.as_ref().or(scene.allocation.as_ref()));
        let subject = &here.subject.text;
        let born = scene
            .allocation
            .as_ref()
            .map(|it| format!(" that was allocated at {}", it.spot.location()))
            .unwrap_or_default();
        let (message, label) = match report.problem {
            Problem::Forbidden { .. } | Problem::Fault(_) if here.subject.is_overflow && kind == Kind::OutOfBounds => {
                ("the stack has overflowed: use smaller or fewer frames".to_owned(), "")
            }
            Problem::Forbidden { access, address, size, style } => {
                let doer = if matches!(style, Style::Transfer { .. }) { "a transfer's" } else { "a" };
                let what = format!("{doer} {access} of {}", counted(size, "byte"));
                let hint = self.explain_address(report.at.core, Address(address)).filter(|_| subject.starts_with("0x"));
                match (kind, hint) {
                    (Kind::UseAfterFree, _) => (
                        format!("{what} reaches {subject}, in a freed block{born}: free it after its last use"),
                        "the free",
                    ),
                    (Kind::ReadOnly, _) if here.subject.is_input => (
                        format!("{what} reaches {subject}, in an input: write to an output, or make this a `buffer`"),
                        "",
                    ),
                    (Kind::ReadOnly, _) if here.subject.is_beside => {
                        (format!("{what} reaches a constant at {}: write to a copy", Address(address)), "")
                    }
                    (Kind::ReadOnly, _) => {
                        (format!("{what} reaches {subject}, which is read-only: write to a copy"), "")
                    }
                    _ if here.subject.is_in_gap => {
                        (format!("{what} reaches {subject}: keep to the buffer's strides"), "")
                    }
                    (_, Some(hint)) => {
                        (format!("{what} at {subject}, where no memory is mapped ({hint}): check the pointer"), "")
                    }
                    _ => (
                        format!("{what} reaches {subject}: limit the index or the length to what is there"),
                        "the allocation",
                    ),
                }
            }
            Problem::FreedAgain => (format!("a block{born} is freed again: free it once"), "the first free"),
            Problem::Misaligned { access, address, size } => (
                format!(
                    "a vector {access} of {}-bit elements starts at {subject}, which is {} past an aligned address: align the address to {size} bytes, or use 8-bit elements",
                    8 * size,
                    counted(address % size, "byte")
                ),
                "the allocation",
            ),
            Problem::Fault(ref fault) => {
                let fix = match fault {
                    Fault::MisalignedTransfer { .. } => "pad or align it",
                    Fault::MisalignedAtomic { .. } => "align the variable",
                    _ => "check the pointer",
                };
                (format!("{}: {fix}", self.explain_fault(report.at.core, fault)), "")
            }
            Problem::Undefined { usage, origin } => return undefined(kind, usage, origin, scene),
            Problem::NonFinite { usage, origin } => {
                let (what, fix) = match origin.cause() {
                    Cause::Nan => ("a NaN", "guard the operands, as against 0 / 0 or the root of a negative number"),
                    _ => ("an infinity", "use a wider type or scale the values, or guard against a division by zero"),
                };
                let message =
                    format!("{what} is made here from finite values, and {}: {fix}", consequence(usage, here));
                let birth = scene.other.as_ref().unwrap_or(here);
                return Finding::new(kind, &message, &birth.spot, Some(("the place that it reaches", &here.spot)));
            }
            Problem::Race { this, other, has_landed, .. } => race(this, other, has_landed, scene, circumstances),
            Problem::Pending { tag, .. } => (
                format!(
                    "the transfer to {subject} is still in flight when its core ends: call `ks_dma_wait({tag})` first"
                ),
                "the core's end",
            ),
            Problem::Unpaired { id, started: Some(_) } => (
                format!("`TRACE_START({id})` has no `TRACE_STOP` on this core: add one on every path"),
                "the core's end",
            ),
            Problem::Unpaired { id, started: None } => {
                (format!("`TRACE_STOP({id})` has no `TRACE_START` on this core: add one on every path"), "")
            }
        };
        let is_allocation = scene.other.is_none();
        let label = if is_allocation { "the allocation" } else { label };
        Finding::new(kind, &message, &here.spot, there.map(|there| (label, &there.spot)))
    }

    pub(super) fn explain_gaps(&mut self, gaps: &[Unwritten]) -> Result<Vec<Finding>> {
        let ends = |gap: &Unwritten| {
            [gap.first, gap.last].map(|address| Question { at: gap.at, address: Some((address, None)) })
        };
        let sightings = self.look_back(&gaps.iter().flat_map(ends).collect::<Vec<_>>())?;
        let explain = |(gap, [first, last]): (&Unwritten, &[Sighting; 2])| {
            let buffer = &self.buffers[gap.buffer];
            let (count, total) =
                (gap.bytes.div_ceil(buffer.dtype.size() as u64), buffer.shape.iter().product::<usize>());
            let message = match count {
                _ if gap.is_untouched => {
                    format!("nothing writes the output `{}`: store to it, or make it a `buffer`", buffer.name)
                }
                1 => format!(
                    "{} is never written, alone of the output's {total} elements: cover the remainder too",
                    first.subject.text
                ),
                _ => format!(
                    "{count} of the {total} elements of the output `{}` are never written, from {} to {}: cover the remainder too",
                    buffer.name, first.subject.text, last.subject.text
                ),
            };
            let keys = vec![Key::new(Kind::Unwritten, "output", &[&[buffer.name.to_string(), first.spot.location()]])];
            Finding { keys, ..Finding::new(Kind::Unwritten, &message, &first.spot, None) }
        };
        Ok(gaps.iter().zip(sightings.as_chunks().0).map(explain).collect())
    }

    pub(super) fn deadlock_finding(&mut self, stop: &Stop) -> Result<Finding> {
        let (place, mut other) = (self.spot(stop.core)?, None);
        let fix = match self.target.status(stop.core) {
            Status::AtBarrier => "every core of the launch must reach each barrier",
            Status::AtFlag(_) => "each wait needs a signal of its own",
            _ => "some core that still runs must change what they wait for",
        };
        for core in self.cores()? {
            if other.is_none() && core.place.is_some() {
                other = Some(self.spot(core.id)?).filter(|spot| spot.location() != place.location());
            }
        }
        let message = format!("{}; {fix}", stop.detail.trim_start_matches("deadlock: "));
        let finding =
            Finding::new(Kind::Deadlock, &message, &place, other.as_ref().map(|spot| ("another core's place", spot)));
        Ok(Finding { keys: vec![Key::at(Kind::Deadlock, &place)], ..finding })
    }
}
