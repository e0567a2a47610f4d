//! Declares `dbg:slice`, and the class `slice`.

use kscript_debugger::slice::{self, Alteration, Change, Remedy, Sign, Stretch, Target};
use kscript_debugger::{Address, Edit, Time};
use kscript_tensor::{Number, Tensor, Tolerance, compare_each};

use super::origins::Subject;
use crate::declare::{functions, options};
use crate::error::Result;
use crate::functions::data::tensors::Index;
use crate::functions::records::slice::{DepartureRecord, InputRecord, RecomputedRecord, SiteRecord, TrialRecord};
use crate::functions::setup::buffers::check_owner;
use crate::session::Session;
use crate::usage;
use crate::value::object::{BufferRef, SliceRef};

options! {
    /// Says how a slice is worked out again.
    struct RecomputeOptions = "recompute options" {
        /// Has the instructions give the nearest integer that fits, and not keep the whole result.
        saturate: bool,
        /// Reads integers as unsigned where an instruction, such as an addition, does not tell.
        unsigned: bool,
    }
}

options! {
    /// Says how two slices are compared.
    struct DepartureOptions = "departure options" {
        /// Pairs values by the text of the line that makes them, and not only by its function. The default is `true`.
        by_line: bool,
    }
}

options! {
    /// Describes a change to every run of one instruction. It has either `add`, or any of the fields after `to`.
    struct ChangeOptions = "change" {
        /// Gives the address of one of the slice's instructions.
        address: u64,
        /// Adds this to the bits of a scalar register.
        add: i64,
        /// Says which register `add` is for: the result `rd`, which is the default, or the operand `rs1` or `rs2`.
        to: String,
        /// Gives another mnemonic, which must take the same operands.
        operation: String,
        /// Gives another immediate.
        immediate: i64,
        /// Gives the number of another register for the first operand field.
        rs1: u64,
        /// Gives the number of another register for the second operand field.
        rs2: u64,
        /// Gives the number of another register for the third operand field.
        rs3: u64,
        /// Gives the number of another rounding mode, for a scalar float instruction.
        rounding: u64,
        /// Inverts these bits of the `vtype` in a `vsetvli` or a `vsetivli`.
        invert_vtype: u64,
    }
}

options! {
    /// Says how a trial is run.
    struct TrialOptions = "trial options" {
        /// Stops the trial at this time. By default it may take twice as long as the real run.
        stop_at: u64,
        /// Runs the trial at another VLEN.
        vlen: u64,
        /// Compares the slice's buffer with this tensor at the end.
        expected: Tensor,
        /// Sets the relative tolerance of that comparison.
        rtol: f64,
        /// Sets its absolute tolerance.
        atol: f64,
    }
}

impl ChangeOptions {
    fn into_change(self) -> Result<Change> {
        let Some(address) = self.address else { return usage!("a change needs the `address` of its instruction") };
        // A number that is out of range becomes one that no instruction can hold.
        let byte = |number: u64| u8::try_from(number).unwrap_or(u8::MAX);
        let edits = [
            self.operation.map(Edit::Operation),
            self.immediate.map(|value| Edit::Immediate(value.try_into().unwrap_or(i32::MAX))),
            self.rs1.map(byte).map(Edit::Rs1),
            self.rs2.map(byte).map(Edit::Rs2),
            self.rs3.map(byte).map(Edit::Rs3),
            self.rounding.map(byte).map(Edit::Rounding),
            self.invert_vtype.map(byte).map(Edit::InvertVtype),
        ];
        let edits: Vec<_> = edits.into_iter().flatten().collect();
        let target = match self.to.as_deref() {
            None | Some("rd") => Target::Rd,
            Some("rs1") => Target::Rs1,
            Some("rs2") => Target::Rs2,
            Some(other) => return usage!("`to` is `{other}`, and should be `rd`, `rs1` or `rs2`"),
        };
        let alteration = match self.add {
            None => Alteration::Edits(edits),
            Some(amount) if edits.is_empty() => Alteration::Add(target, amount),
            Some(_) => {
                return usage!("a change with `add` cannot change the instruction too: make that a second change");
            }
        };
        Ok(Change { address: Address(address), alteration })
    }
}

fn named(this: &SliceRef, stretches: Vec<Stretch>) -> Result<Vec<InputRecord>> {
    Ok(this.session.debugger().name_inputs(stretches)?.into_iter().map(InputRecord::new).collect())
}

functions! { DEBUGGER, (dbg: Session);
    /// Finds the [slice](../debugging/slices.md) of a number: all that it depends on, through data, addresses and
    /// branches. For a buffer with no `index`, it is the slice of all the elements. The debugger stays where it is.
    fn slice(what: Subject, index: Option<Index>) -> SliceRef {
        let slice = match (&what, index) {
            (Subject::Buffer(buffer), None) => {
                check_owner(&dbg, buffer)?;
                dbg.debugger().slice_of_buffer(&buffer.item)?
            }
            (_, index) => dbg.debugger().slice(what.with_index(&dbg, index)?)?,
        };
        dbg.pass_warnings();
        Ok(dbg.own(slice))
    }
}

functions! { SLICE, (this: SliceRef);
    /// Gives the number that the slice is of. The slice of a whole buffer has none.
    let value() -> Option<Number> { Ok(this.item.value()) }

    /// Gives the buffer that the number is an element of.
    let buffer() -> Option<BufferRef> {
        Ok(this.item.buffer.as_ref().map(|(buffer, _)| this.session.own(buffer.clone())))
    }

    /// Gives the flat index of that element.
    let index() -> Option<usize> { Ok(this.item.buffer.as_ref().and_then(|(_, index)| *index)) }

    /// Counts the values on the slice.
    let size() -> usize { Ok(this.item.size()) }

    /// Says whether the search stopped at its [limit](../debugging/slices.md#limits), so that some data is missing.
    let cut() -> bool { Ok(this.item.is_cut()) }

    /// Says whether the search left out early addresses and branches, to get over a long stretch with no data.
    let trimmed() -> bool { Ok(this.item.is_trimmed()) }

    /// Lists the instructions that ran in the stretches which were searched, by address. Those with no `uses` gave
    /// nothing to the slice.
    fn sites() -> Vec<SiteRecord> {
        let mut sites: Vec<_> = this.item.sites.iter().filter(|site| site.runs > 0).collect();
        sites.sort_by_key(|site| site.address);
        Ok(sites.into_iter().map(SiteRecord::new).collect())
    }

    /// Lists the stretches of buffers and variables that the slice takes its data from, up to 4,096 of them. With
    /// another slice, which may be from another build, it leaves out what that one takes too.
    fn inputs(except: Option<SliceRef>) -> Vec<InputRecord> {
        named(&this, this.item.inputs(except.as_ref().map(|other| &other.item)))
    }

    /// Lists the parts of those buffers and variables that the slice takes no data from, up to 4,096 of them.
    fn unread() -> Vec<InputRecord> { named(&this, this.item.unread()) }

    /// Works the number out again, as if the instructions at these addresses neither wrapped nor rounded. It gives
    /// nothing if a changed value comes to an instruction that is not common arithmetic.
    fn recompute(addresses: Vec<u64>, options: Option<RecomputeOptions>) -> Option<RecomputedRecord> {
        let RecomputeOptions { saturate, unsigned } = options.unwrap_or_default();
        let remedy = if saturate == Some(true) { Remedy::Saturate } else { Remedy::Widen };
        let sign = if unsigned == Some(true) { Sign::Unsigned } else { Sign::Signed };
        Ok(this.item.recompute(&addresses, remedy, sign).map(RecomputedRecord::new))
    }

    /// Lists the instructions that make values which another slice lacks, from operands that it has too. The other
    /// slice may be from another build. The earliest comes first.
    fn departures(other: SliceRef, options: Option<DepartureOptions>) -> Vec<DepartureRecord> {
        let by_line = options.and_then(|options| options.by_line).unwrap_or(true);
        Ok(this.item.departures(&other.item, by_line).into_iter().map(DepartureRecord::new).collect())
    }

    /// Runs the slice's launches again on a copy of the device, with these changes to their code. It gives nothing if a
    /// change does not fit its instruction. The real run stays as it is.
    fn trial(changes: Vec<ChangeOptions>, options: Option<TrialOptions>) -> Option<TrialRecord> {
        let changes = changes.into_iter().map(ChangeOptions::into_change).collect::<Result<Vec<_>>>()?;
        let TrialOptions { stop_at, vlen, expected, rtol, atol } = options.unwrap_or_default();
        let options = slice::TrialOptions { until: stop_at.map(Time), vlen };
        let Some(outcome) = this.session.debugger().trial(&this.item, &changes, options)? else { return Ok(None) };
        let tolerance = Tolerance { relative: rtol.unwrap_or(0.0), absolute: atol.unwrap_or(0.0) };
        let compare = |(output, expected)| compare_each(output, expected, tolerance, |_| ());
        let comparison = outcome.output.as_ref().zip(expected.as_ref()).map(compare).transpose()?;
        Ok(Some(TrialRecord::new(outcome, comparison.map(|it| it.mismatches as u64))))
    }
}
