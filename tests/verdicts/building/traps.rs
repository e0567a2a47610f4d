//! A trap is a fault, and `swbrk()` is a breakpoint.

use crate::project::Project;

/// Prints the reason of each stop, and then the exit code if there is one.
const STOPS: &str = r#"
    local dbg, stop = ks.load(ks.args()[1]), nil
    repeat
      stop = dbg:resume()
      io.write(stop.reason, " ")
    until stop.reason ~= "swbrk"
    io.write(stop.exit_code or "")"#;

fn stops(project: &Project, file: &str) -> String {
    project.write("stops.lua", STOPS);
    let ran = project.kscript(&format!("stops.lua {file}"));
    assert_eq!(ran.stderr, "");
    ran.stdout.trim_end().to_owned()
}

#[test]
fn an_elf_of_the_first_release_stops_at_its_swbrk_and_goes_on() {
    for elf in ["released/breaks.elf", "released/breaks_stripped.elf"] {
        assert_eq!(stops(&Project::with(&[elf]), elf), "swbrk done 7");
    }
}
