//! The finding about elements of an output that a launch never wrote. It comes from the launch's end, and not from a
//! report.

use kscript_analysis::{Kind, Unwritten};

use crate::error::Result;
use crate::findings::finding::{Finding, Key};
use crate::findings::scene::{Question, Sighting, look_back};
use crate::history::Timeline;
use crate::values::Buffer;

/// Makes a finding for the gap in each output.
pub(crate) fn findings(timeline: &mut Timeline, gaps: &[Unwritten]) -> Result<Vec<Finding>> {
    let both_ends = |gap: &Unwritten| [gap.first, gap.last].map(|address| Question::about(gap.at, address, None));
    let sightings = look_back(timeline, &gaps.iter().flat_map(both_ends).collect::<Vec<_>>())?;
    let (ends, _) = sightings.as_chunks();
    let buffers = timeline.values().buffers().all();
    Ok(gaps.iter().zip(ends).map(|(gap, [first, last])| finding(gap, &buffers[gap.buffer], first, last)).collect())
}

fn finding(gap: &Unwritten, buffer: &Buffer, first: &Sighting, last: &Sighting) -> Finding {
    let count = gap.bytes.div_ceil(buffer.element_size());
    let (name, total) = (&buffer.name, buffer.element_count());
    let (from, to) = (&first.subject.text, &last.subject.text);
    let message = if gap.is_untouched {
        format!(
            "nothing writes the output `{name}`: write to it, or create it with `dbg:buffer` if it may stay unchanged"
        )
    } else if count == 1 {
        format!(
            "{from} is never written, unlike the rest of the output's {total} elements: check the loop's bounds and how the work is divided"
        )
    } else {
        format!(
            "{count} of the {total} elements of the output `{name}` are never written, from {from} to {to}: check the loop's bounds and how the work is divided"
        )
    };
    let key = Key::new(Kind::Unwritten, "output", &[&[name.to_string(), first.spot.location()]]);
    Finding::new(Kind::Unwritten, &message, &first.spot, None).with_keys(vec![key])
}
