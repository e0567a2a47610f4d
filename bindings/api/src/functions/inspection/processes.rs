//! Declares the functions that list a Linux program's processes and shared libraries.

use kscript_debugger::{Address, CoreId, Ending, Process, ProcessState, SharedLibrary, signal_name};

use crate::declare::{functions, record};
use crate::session::Session;

record! {
    /// Describes one program that a process runs or has run. After an `execve`, two of these have the same `pid`.
    struct ProcessRecord = "process" {
        /// Gives the id that `getpid` returns.
        pid: u64,
        /// Gives the `pid` of the process that forked this one. It is missing for the first process.
        parent: Option<u64>,
        /// Gives the path of the executable, as the program knows it.
        path: String,
        /// Says whether the process is `running`, has `exited`, was `killed`, or was `replaced` by `execve`.
        state: String,
        /// Gives the code that the process exited with.
        exit_code: Option<i64>,
        /// Names the signal that killed the process, such as `SIGABRT`.
        signal: Option<String>,
        /// Lists the cores that are or were its threads.
        cores: Vec<u64>,
    }
}

impl ProcessRecord {
    fn new(Process { pid, parent, path, state, .. }: Process, cores: Vec<CoreId>) -> Self {
        let (state, exit_code, signal) = match state {
            ProcessState::Running => ("running", None, None),
            ProcessState::Ended(Ending::Exited(code)) => ("exited", Some(code.into()), None),
            ProcessState::Ended(Ending::Killed(signal)) => ("killed", None, Some(signal_name(signal).into_owned())),
            ProcessState::Replaced => ("replaced", None, None),
        };
        let cores = cores.into_iter().map(|core| core.0.into()).collect();
        Self { pid: pid.into(), parent: parent.map(u64::from), path, state: state.to_owned(), exit_code, signal, cores }
    }
}

record! {
    /// Describes a shared library, or the dynamic loader.
    struct SharedLibraryRecord = "shared library" {
        /// Gives the path by which the program knows the file.
        path: String,
        /// Gives the address of its first byte in memory.
        address: Address,
        /// Counts the bytes from there to the end of its last segment's page.
        size: u64,
        /// Gives what is added to an address in the file to get the address in memory.
        bias: u64,
        /// Says whether it is mapped now. It is false after `dlclose`.
        loaded: bool,
        /// Says whether the file has debug information.
        debug_info: bool,
    }
}

impl From<SharedLibrary> for SharedLibraryRecord {
    fn from(SharedLibrary { path, addresses, bias, is_loaded, has_debug_info }: SharedLibrary) -> Self {
        let (address, size) = (Address(addresses.start), addresses.end - addresses.start);
        Self { path, address, size, bias, loaded: is_loaded, debug_info: has_debug_info }
    }
}

functions! { DEBUGGER, (dbg: Session);
    /// Lists a Linux program's processes up to the present time, oldest first. Any other program has none.
    fn processes() -> Vec<ProcessRecord> {
        Ok(dbg.debugger().processes().into_iter().map(|(process, cores)| ProcessRecord::new(process, cores)).collect())
    }

    /// Lists the dynamic loader and the shared libraries that the focused core's process has mapped up to the present
    /// time, in that order.
    fn shared_libraries() -> Vec<SharedLibraryRecord> {
        Ok(dbg.debugger().shared_libraries().into_iter().map(Into::into).collect())
    }
}
