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
        format!("nothing writes the output `{name}`: store to it, or make it a `buffer`")
    } else if count == 1 {
        format!("{from} is never written, alone of the output's {total} elements: cover the remainder too")
    } else {
        format!(
            "{count} of the {total} elements of the output `{name}` are never written, from {from} to {to}: cover the remainder too"
        )
    };
    let key = Key::new(Kind::Unwritten, "output", &[&[name.to_string(), first.spot.location()]]);
    Finding::new(Kind::Unwritten, &message, &first.spot, None).with_keys(vec![key])
}
