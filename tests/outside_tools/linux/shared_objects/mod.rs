//! Debugging in shared libraries, in signals' handlers and in several processes.
//!
//! All the tests use one set of programs, whose sources name their lines in comments such as `// @area`.

mod breakpoints;
mod front_ends;
mod history;
mod profiles;
mod properties;
mod stepping;

use std::sync::LazyLock;

use kscript_debugger::{BreakpointId, Data, Debugger, Frame, Motion, Options, Reason, Stop, Stride, Trigger, Where};
use kscript_tensor::Number;

use crate::common::project::Project;

const SOURCES: [&str; 4] = ["so_main.c", "so_shapes.c", "so_plugin.c", "so_other.c"];

/// `main` is position-independent, `fixed` is the same program at the addresses that `other` has too, and `stripped`
/// is `main` with no symbols.
static PROGRAMS: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::with(&SOURCES);
    let folder = project.folder().display().to_string();
    let linked = format!("so_main.c -DFOLDER=\"{folder}\" -L. -lshapes -Wl,-rpath,{folder}");
    for arguments in [
        "-shared -fPIC so_shapes.c -o libshapes.so",
        "-shared -fPIC so_plugin.c -o libplugin.so",
        "-no-pie so_other.c -o other",
        &format!("{linked} -o main"),
        &format!("{linked} -no-pie -o fixed"),
    ] {
        project.tool(&format!("riscv64-linux-gnu-gcc -g {arguments}"));
    }
    project.tool("riscv64-linux-gnu-strip main -o stripped");
    project
});

fn load_with(program: &str, mode: &str, options: Options) -> Debugger {
    let folder = PROGRAMS.folder().to_owned();
    let options = Options { arguments: vec![mode.into()], mounts: vec![(folder.clone(), folder)], ..options };
    Debugger::load(&[PROGRAMS.path(program)], options).unwrap()
}

fn load(mode: &str) -> Debugger {
    load_with("main", mode, Options::default())
}

/// Lists each marked line with its file and its number.
fn marks() -> &'static [(String, &'static str, u32)] {
    static MARKS: LazyLock<Vec<(String, &str, u32)>> = LazyLock::new(|| {
        let mut marks = Vec::new();
        for file in SOURCES {
            for (line, text) in (1..).zip(std::fs::read_to_string(PROGRAMS.path(file)).unwrap().lines()) {
                marks.extend(text.split_once("// @").map(|(_, mark)| (mark.to_owned(), file, line)));
            }
        }
        marks
    });
    &MARKS
}

/// Gives the `file:line` of a mark.
fn place(mark: &str) -> String {
    marks().iter().find(|(name, ..)| name == mark).map(|(_, file, line)| format!("{file}:{line}")).unwrap()
}

/// Gives the mark of a frame's line, or else its function.
fn mark_of(frame: &Frame) -> String {
    let marked = marks().iter().find(|(_, file, line)| (Some(*file), Some(*line)) == (frame.file(), frame.line()));
    marked.map_or_else(|| frame.function().unwrap_or("?").to_owned(), |(mark, ..)| mark.clone())
}

fn break_on(dbg: &mut Debugger, place: &str) -> BreakpointId {
    dbg.add_breakpoint(Where::Named(place), Trigger::default()).unwrap()
}

/// Runs to a mark's first hit, and leaves no breakpoint.
fn run_to(dbg: &mut Debugger, mark: &str) -> Stop {
    dbg.add_breakpoint(Where::Named(&place(mark)), Trigger { once: true, ..Trigger::default() }).unwrap();
    let stop = dbg.go(Motion::Resume).unwrap();
    assert_eq!(stop.reason, Reason::Breakpoint, "{}", stop.message);
    stop
}

fn run_to_end(dbg: &mut Debugger) {
    let stop = dbg.go(Motion::Resume).unwrap();
    assert_eq!(stop.exit_code, Some(0), "{}", stop.message);
}

/// Repeats a motion up to the run's end or its start, and gives the mark of each hit.
fn hits(dbg: &mut Debugger, motion: Motion) -> Vec<String> {
    let stops = std::iter::repeat_with(|| dbg.go(motion).unwrap());
    stops.take_while(|stop| stop.breakpoint.is_some()).map(|stop| mark_of(&stop.place.unwrap())).collect()
}

fn forwards(stride: Stride) -> Motion {
    Motion::Step { stride, alone: false }
}

fn number(dbg: &mut Debugger, expression: &str) -> i64 {
    let frame = dbg.focused_frame().unwrap();
    match dbg.evaluate(frame.as_ref(), expression).unwrap() {
        Data::Number(Number::Integer(value)) => value,
        other => panic!("`{expression}` is {other:?}"),
    }
}
