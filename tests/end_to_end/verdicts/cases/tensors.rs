//! A reference that is read from a file holds only its data.

use crate::common::project::Project;

#[test]
fn a_data_frames_numbered_heading_is_not_taken_for_a_row() {
    let project = Project::with(&[]);
    for (text, options, expected) in [
        ("0,1,2\n0.5,1.0,2.5\n", "{}", "line 1 counts from 0, so it may be a heading: set `skip` to 1, or to 0"),
        ("0;1\n2;3\n0,5;1\n", "{ decimal = ',' }", "line 1 counts from 0"),
        ("0,1,2\n0.5,1.0,2.5\n", "{ skip = 1 }", "[1,3]"),
        ("0,1,2\n0.5,1.0,2.5\n", "{ skip = 0 }", "[2,3]"),
        ("0,1,2\n3,4,5\n", "{}", "[2,3]"),
        ("0.0,1.0\n0.5,1.5\n", "{}", "[2,2]"),
    ] {
        project.write("a.csv", text);
        project.write("it.lua", format!("print(ks.json(ks.read_tensor('a.csv', {options}).shape))"));
        let ran = project.kscript("it.lua");
        assert!(ran.stdout.contains(expected) || ran.stderr.contains(expected), "{text}: {ran:?}");
    }
}
