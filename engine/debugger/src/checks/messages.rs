//! Puts the checker's reports into words: what happened to which element, and what would fix it.

use kscript_analysis::{Cause, Kind, Moment, Origin, Problem, Report, Side, Style, Unwritten, Use};
use kscript_machine::{Access, Address, Fault, Status};

use super::intent::Race;
use super::naming::counted;
use super::sighting::{Question, Sighting};
use super::{Finding, Spot};
use crate::{Debugger, Result, Stop, printable};

fn finding(kind: Kind, message: &str, place: &Spot, other: Option<(&str, &Spot)>) -> Finding {
    let other = other.map(|(what, spot)| (what.to_owned(), spot.clone()));
    Finding { kind, message: printable(message), place: place.clone(), other, count: 1, allowed: None }
}

fn verb(access: Access, style: Style) -> &'static str {
    match (style, access) {
        (Style::Free, _) => "frees",
        (_, Access::Write) => "writes",
        _ => "reads",
    }
}

/// Where to look for a report: at its own moment, at the other place, and at a third that the message names.
fn questions(report: &Report, rival: Option<Moment>) -> [Option<Question>; 3] {
    let about = |at, address| Some(Question { at, address: Some((address, report.block)) });
    let (allocated, freed) =
        (report.block.map(|block| block.allocated.into()), report.block.and_then(|block| block.freed).map(Into::into));
    match report.problem {
        Problem::Forbidden { address, .. } if report.kind == Kind::UseAfterFree => {
            [about(report.shown, address), freed, allocated]
        }
        Problem::Forbidden { address, .. } | Problem::Misaligned { address, .. } => {
            [about(report.shown, address), allocated, None]
        }
        Problem::FreedAgain => [Some(report.shown.into()), freed, allocated],
        Problem::Undefined { usage, origin } | Problem::NonFinite { usage, origin } => {
            let address = if let Use::Output(address) = usage { Some((address, None)) } else { None };
            let born = match origin.cause() {
                Cause::Register => None,
                Cause::Unwritten | Cause::PastEnd => about(origin.moment(), origin.address),
                _ => Some(origin.moment().into()),
            };
            [Some(Question { at: report.shown, address }), born, allocated]
        }
        Problem::Race { address, .. } => {
            [about(report.shown, address), rival.and_then(|rival| about(rival, address)), None]
        }
        Problem::Pending { started, to, .. } => [about(started, to), Some(report.shown.into()), None],
        Problem::Unpaired { started: Some(started), .. } => [Some(started.into()), Some(report.shown.into()), None],
        Problem::Fault(ref fault) if let Some(address) = fault.address() => {
            [about(report.shown, address.0), None, None]
        }
        Problem::Fault(_) | Problem::Unpaired { .. } => [Some(report.shown.into()), None, None],
    }
}

fn consequence(usage: Use, here: &Sighting) -> String {
    match usage {
        Use::Branch => "decides a branch",
        Use::Address => "is used as an address",
        Use::Length => "decides the vector length",
        Use::Mask => "decides which lanes access memory",
        Use::Argument => "is given to the device",
        Use::Printed => "is printed",
        Use::Peripheral => "is written to a peripheral",
        Use::Result => "is the kernel's result",
        Use::Output(_) => return format!("reaches the output {}", here.subject.text),
    }
    .to_owned()
}

fn undefined(
    kind: Kind,
    usage: Use,
    origin: Origin,
    [here, born, allocated]: [Option<&Sighting>; 3],
) -> Option<Finding> {
    let (here, source) = (here?, born.map_or("", |born| &born.subject.text));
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
    let other = allocated.map(|allocated| ("the allocation", &allocated.spot)).or(born.map(|born| (what, &born.spot)));
    Some(finding(kind, &format!("an undefined value {}: {why}", consequence(usage, here)), &here.spot, other))
}

fn race(kind: Kind, this: Side, other: Side, has_landed: bool, here: &Sighting, there: Option<&Sighting>) -> Finding {
    let doer = |side: Side| {
        if matches!(side.style, Style::Transfer { .. }) {
            format!("a transfer of core {}", side.core)
        } else {
            format!("core {}", side.core)
        }
    };
    let what = format!("{} {} {}", doer(this), verb(this.access, this.style), here.subject.text);
    let does = verb(other.access, other.style);
    let (label, why) = match other.style {
        Style::Transfer { tag } if !has_landed && other.core == this.core => (
            "the transfer",
            format!("while its transfer with tag {tag} still {does} it: call `ks_dma_wait({tag})` first"),
        ),
        Style::Transfer { tag } => (
            "the transfer",
            format!(
                "which {} {does}, and nothing orders the two: core {} must call `ks_dma_wait({tag})`, and only then a barrier or a signal",
                doer(other),
                other.core
            ),
        ),
        _ => (
            match (other.style, other.access) {
                (Style::Free, _) => "the free",
                (_, Access::Write) => "the other write",
                _ => "the other read",
            },
            format!(
                "which {} {does}, and nothing orders the two: keep them apart, or use a barrier, a flag or an atomic",
                doer(other)
            ),
        ),
    };
    let comma = if why.starts_with("which") { "," } else { "" };
    let may_be_relaxed =
        [this, other].iter().all(|side| side.style == Style::Word && !side.is_update) && here.spot.source.is_none();
    let doubt = if may_be_relaxed { " (without the source, a relaxed atomic looks like a plain access)" } else { "" };
    finding(kind, &format!("{what}{comma} {why}{doubt}"), &here.spot, there.map(|there| (label, &there.spot)))
}

impl Debugger {
    /// `None` for a race that was intended.
    pub(super) fn explain_reports(&mut self, reports: &[Report]) -> Result<Vec<Option<Finding>>> {
        let race_of = |report: &Report| match report.problem {
            Problem::Race { address, this, other, .. } => Some((address, this, other)),
            _ => None,
        };
        let rivals: Vec<_> = reports
            .iter()
            .filter_map(|report| race_of(report).map(|(address, _, other)| (other, address, report.at.time)))
            .collect();
        let mut times = self.date(&rivals)?.into_iter();
        let mut rival =
            |report| race_of(report).and_then(|(.., other)| Some(Moment { time: times.next()??, core: other.core }));
        let asked: Vec<_> = reports.iter().map(|report| questions(report, rival(report))).collect();
        let sightings = self.look_back(&asked.iter().flatten().flatten().copied().collect::<Vec<_>>())?;
        let mut rest = sightings.iter();
        let answers: Vec<_> =
            asked.iter().map(|three| three.map(|question| question.and_then(|_| rest.next()))).collect();

        let race = |(report, &[here, there, _]): (_, &[_; 3])| {
            let (address, this, other) = race_of(report)?;
            Some(Race { address, sides: [(this, here?), (other, there?)] })
        };
        let intended = self.are_intended(&reports.iter().zip(&answers).map(race).collect::<Vec<_>>());
        let all = reports.iter().zip(answers).zip(intended);
        Ok(all
            .map(|((report, answers), is_intended)| self.explain_report(report, answers).filter(|_| !is_intended))
            .collect())
    }

    fn explain_report(
        &self,
        report: &Report,
        answers @ [here, there, third]: [Option<&Sighting>; 3],
    ) -> Option<Finding> {
        let (kind, here) = (report.kind, here?);
        let subject = &here.subject.text;
        let born = third.map(|third| format!(" that was allocated at {}", third.spot.location())).unwrap_or_default();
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
                    "a vector {access} of {}-bit elements at {subject} is {} off their alignment: align the address to {size} bytes, or use 8-bit elements",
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
            Problem::Undefined { usage, origin } => return undefined(kind, usage, origin, answers),
            Problem::NonFinite { usage, origin } => {
                let (what, fix) = match origin.cause() {
                    Cause::Nan => ("a NaN", "guard the operands, as against 0 / 0 or the root of a negative number"),
                    _ => ("an infinity", "use a wider type or scale the values, or guard against a division by zero"),
                };
                let message =
                    format!("{what} is made here from finite values, and {}: {fix}", consequence(usage, here));
                return Some(finding(kind, &message, &there?.spot, Some(("the place that it reaches", &here.spot))));
            }
            Problem::Race { this, other, has_landed, .. } => {
                return Some(race(kind, this, other, has_landed, here, there));
            }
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
        Some(finding(kind, &message, &here.spot, there.map(|there| (label, &there.spot))))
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
            finding(Kind::Unwritten, &message, &first.spot, None)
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
        Ok(finding(Kind::Deadlock, &message, &place, other.as_ref().map(|spot| ("another core's place", spot))))
    }
}
