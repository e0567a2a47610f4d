//! Questions about the function and the inlined calls at one address, which are listed innermost first.
//!
//! They concern only the debug information, and know nothing of a core's real stack.

use std::rc::Rc;

use kscript_symbols::{Frame, SourceFile};

/// Identifies one copy of a function: the function itself, one instance of a template, or one inlined call.
pub(crate) type CopyId = (usize, usize);

/// A source file and a line in it, or `None` for code that has no line.
pub(crate) type SourceLine = Option<(Rc<SourceFile>, u32)>;

/// Returns what stands for the trampoline that a signal's handler returns to. The name is the one that GDB shows.
pub(crate) fn signal_frames() -> Rc<[Frame]> {
    [Frame { function: Some("<signal handler called>".into()), ..Frame::default() }].into()
}

pub(crate) fn line_of(frame: &Frame) -> SourceLine {
    frame.file.clone().zip(frame.line)
}

/// Says whether a frame's code comes from `kscript.h`.
pub(crate) fn is_in_header(frame: &Frame) -> bool {
    let folder = frame.file.as_ref().and_then(|file| file.name.strip_suffix(kscript_sdk::HEADER));
    folder.is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
}

/// Says whether the function that holds these inlined calls has source that a step may stop in.
pub(crate) fn has_source(frames: &[Frame]) -> bool {
    frames.last().is_some_and(|function| function.file.is_some() && !is_in_header(function))
}

/// Lists which copies these frames are, outermost first. Code is within a call if its list starts with the call's.
pub(crate) fn call_path(frames: &[Frame]) -> Vec<CopyId> {
    frames.iter().rev().map(|frame| frame.copy).collect()
}

/// Counts the innermost frames that are inlined calls which start at this address.
pub(crate) fn calls_starting(frames: &[Frame]) -> usize {
    frames.iter().take_while(|frame| frame.starts_here).count()
}

/// Counts the innermost frames that were inlined from `kscript.h`. Their code is part of the line that uses it.
pub(crate) fn header_frames(frames: &[Frame]) -> usize {
    let inlined = &frames[..frames.len() - 1];
    inlined.iter().take_while(|frame| is_in_header(frame)).count()
}
