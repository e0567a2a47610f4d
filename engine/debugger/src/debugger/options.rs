//! The options with which a program is loaded into the simulator. They are plain data.

use std::ffi::OsString;
use std::path::PathBuf;

use kscript_analysis::Kinds;
use kscript_analysis::profile::Timing;
use kscript_machine::Config;

use crate::host::{HostOptions, Stdin};

#[derive(Clone, Default)]
pub struct Options {
    pub device: Config,
    /// This has a name for each of the device's groups of cores, or is empty.
    pub group_names: Vec<String>,
    /// The number of instructions that a launch may run before it stops.
    pub budget: Option<u64>,
    pub checks: Kinds,
    pub stop_on_finding: bool,
    /// Whether the race check takes each core's accesses to happen in their order.
    pub in_order: bool,
    /// The function whose first call starts the checks. Without one, they see the whole run.
    pub check_from: Option<String>,
    pub timing: Timing,
    /// The flags for the compiler, if the program is given as source.
    pub flags: Vec<OsString>,
    /// What the program gets as `argv[0]`, in place of its path.
    pub program_name: Option<OsString>,
    /// What follows the program's name on its command line.
    pub arguments: Vec<OsString>,
    /// The program's variables, each as `NAME=value`.
    pub environment: Vec<OsString>,
    /// Each pair is a path in the guest, and the host's folder that appears there.
    pub mounts: Vec<(PathBuf, PathBuf)>,
    /// Whether the program's changes to its mounts stay out of the host's folders.
    pub copy_on_write: bool,
    pub stdin: Stdin,
    pub host: HostOptions,
    /// Each pair is a folder as the compiler knew it, and where its sources are now.
    pub source_map: Vec<(PathBuf, PathBuf)>,
}
