//! The host's side of a program's files. It answers the machine's requests from the sysroot, the mounts or the whole
//! host, the program's private folders and its standard input.
//!
//! This module knows nothing of system calls or of the program's file descriptors, which are the machine's business.
//!
//! | Part | Job |
//! |---|---|
//! | `trees` | The file systems: the host's folders, and the copy-on-write overlay |
//! | `paths` | Where each is mounted, what a path leads to, and what may be done there |
//! | `open` | Handles, and the streams, terminals, locks and mapped contents of open files |
//! | `server` | Hands each request to those |

mod errno;
mod open;
mod options;
mod paths;
mod reply;
mod server;
#[cfg(test)]
mod tests;
mod trees;

use std::ffi::{OsStr, OsString};
use std::mem::{Discriminant, discriminant};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use kscript_machine::{Answer, FileRequest, Inheritance, Position};
pub use open::stdin::Stdin;
pub use options::HostOptions;

use crate::error::{Error, Result, refuse};
use crate::target::Interrupt;
use crate::text::printable;
use open::stdin::Input;
use paths::{Failure, GuestPath, Layout, Refusal};
use reply::{Answers, MAX_LOGGED};
use server::Server;
use trees::Owner;

/// This stands for a working directory that has been removed. Nothing can be found or made in it.
const NOWHERE: &str = "/(unreachable)";

/// Says which sysroot is in use, and how to name another.
pub(crate) fn sysroot_text(options: &HostOptions) -> String {
    let tried = match options.chosen_sysroot() {
        Some(sysroot) if sysroot.is_dir() => format!("the sysroot is `{}`", sysroot.display()),
        Some(sysroot) => format!("the sysroot is `{}`, which is not a folder", sysroot.display()),
        None => "no cross toolchain's sysroot was found".into(),
    };
    format!("{tried}: name another with `--sysroot` or `-L`")
}

/// Reads the dynamic loader that a program names, from where the program itself would find it.
pub(crate) fn read_loader(options: &HostOptions, mounts: &[(PathBuf, PathBuf)], path: &[u8]) -> Result<Vec<u8>> {
    let path = GuestPath::new(path).as_path();
    Host::new(Setting { mounts, options: options.clone(), ..Setting::default() })?.read_whole(path).or_else(|cause| {
        let loader = printable(&path.to_string_lossy());
        refuse!("cannot read the program's loader `{loader}`: {cause} ({})", sysroot_text(options))
    })
}

/// What a program is started with, as far as its files depend on that.
#[derive(Default)]
pub(crate) struct Setting<'a> {
    /// The program's file on the host, unless it was built from source.
    pub program: Option<&'a Path>,
    /// Each pair is a path in the guest, and the host's folder that appears there.
    pub mounts: &'a [(PathBuf, PathBuf)],
    /// The program's variables, each as `NAME=value`.
    pub environment: &'a [OsString],
    pub stdin: Stdin,
    pub options: HostOptions,
}

/// What has become of a request.
#[derive(Debug, PartialEq)]
pub(crate) enum Response {
    Answer(Answer),
    /// A [`FileRequest::Send`] was carried out in full.
    Sent,
    /// The request was a notice, or it was interrupted and will be made again.
    Nothing,
}

pub(crate) struct Host {
    server: Server,
    answers: Answers,
    inheritance: Inheritance,
    /// The kinds of refusal that the user has been warned of.
    warned: Vec<Discriminant<Refusal>>,
}

impl Host {
    /// Opens the mounts and the sysroot.
    pub fn new(Setting { program, mounts, environment, stdin, options }: Setting) -> Result<Self> {
        let directory = std::env::current_dir().unwrap_or_else(|_| NOWHERE.into());
        let program = program.and_then(|path| path.canonicalize().ok());
        let mut inheritance =
            Inheritance { directory: directory.as_os_str().as_bytes().into(), ..Inheritance::default() };
        if let Some(path) = &program {
            inheritance.program = path.as_os_str().as_bytes().into();
        }
        if options.is_whole_host {
            // The mask can be read only by setting it.
            let umask = rustix::process::umask(rustix::fs::Mode::from_bits_truncate(0o077));
            rustix::process::umask(umask);
            inheritance.umask = umask.bits() as _;
            inheritance.user = rustix::process::geteuid().as_raw();
            inheritance.group = rustix::process::getegid().as_raw();
            inheritance.has_real_times = true;
        }
        let owner = Owner { user: inheritance.user, group: inheritance.group };
        let sysroot = options.chosen_sysroot();
        let temporary_folder = environment.iter().find_map(|variable| variable.as_bytes().strip_prefix(b"TMPDIR="));
        let layout = Layout {
            mounts,
            sysroot: sysroot.as_deref(),
            program: program.as_deref(),
            working_directory: &directory,
            temporary_folder: temporary_folder.map(|folder| Path::new(OsStr::from_bytes(folder))),
            owner,
            whole_host: options.is_whole_host.then_some(inheritance.umask),
        };
        let has_real_streams = options.is_whole_host && matches!(stdin, Stdin::Inherited);
        let mut server = Server::new(layout.build()?, Input::new(stdin), (!options.is_whole_host).then_some(owner));
        inheritance.descriptors = has_real_streams.then(|| server.inherit_descriptors());
        Ok(Self { server, answers: Answers::default(), inheritance, warned: Vec::new() })
    }

    /// Returns what the program's first process starts with.
    pub fn inheritance(&self) -> Inheritance {
        self.inheritance.clone()
    }

    /// Reads a whole file for a script, as the program would find it from its first working directory.
    pub fn read_file(&mut self, path: &str) -> Result<Vec<u8>> {
        self.read_whole(Path::new(path)).map_err(|cause| Error::Read { path: path.into(), cause })
    }

    fn read_whole(&mut self, path: &Path) -> std::io::Result<Vec<u8>> {
        self.server.read_whole(&self.directory().join(path).into_os_string().into_vec())
    }

    fn directory(&self) -> &Path {
        GuestPath::new(&self.inheritance.directory).as_path()
    }

    /// Keeps the program's further changes in an overlay, so that the host's folders are only read.
    pub fn copy_on_write(&mut self) {
        self.server.copy_on_write();
    }

    /// Notes that a launch is about to run its first instruction.
    pub fn begin_launch(&mut self) {
        self.server.begin_launch();
    }

    /// Forgets what the program did to its files from this position on, as far as that can be undone.
    pub fn go_back(&mut self, to: Position) {
        self.server.go_back(to);
        self.answers.go_back(to);
    }

    /// Serves a request that the program makes at position `now`.
    pub fn respond(&mut self, request: &FileRequest, now: Position, interrupt: &Interrupt) -> Result<Response> {
        if self.answers.is_full() && !request.is_notice() {
            let limit = MAX_LOGGED >> 30;
            return refuse!(
                "what the program has read from the host is over the limit of {limit} GiB, which its history may keep"
            );
        }
        // A write that is carried out makes the run go on, so an endless stream of them would never be interrupted.
        if matches!(request, FileRequest::Send { .. }) && interrupt.is_raised() {
            return Ok(Response::Nothing);
        }
        Ok(match (request, self.server.serve(request, now, interrupt).transpose()) {
            (FileRequest::Send { bytes, .. }, Some(Ok(reply))) if reply.value == bytes.len() as u64 => Response::Sent,
            (_, Some(result)) if !request.is_notice() => Response::Answer(self.answers.make(result, now)),
            _ => Response::Nothing,
        })
    }

    /// Carries out a request that the program has not made, and for which it gets no answer.
    pub fn carry_out(&mut self, request: &FileRequest, now: Position, interrupt: &Interrupt) -> std::io::Result<()> {
        match self.server.serve(request, now, interrupt) {
            Err(Failure::Errno(errno)) => Err(errno.into()),
            Ok(_) | Err(Failure::InKernel(_)) => Ok(()),
        }
    }

    /// Words what the last request was refused, if it is the first refusal of its kind.
    pub fn take_warning(&mut self) -> Option<String> {
        let refusal = self.server.take_refusal().filter(|refusal| !self.warned.contains(&discriminant(refusal)))?;
        self.warned.push(discriminant(&refusal));
        Some(match refusal {
            Refusal::Outside(path) => {
                let path = path.strip_prefix(self.directory()).unwrap_or(&path);
                let path = if path == Path::new("") { Path::new(".") } else { path };
                format!("the program tried to open `{}`, which is in none of its mounts", path.display())
            }
            Refusal::ReadOnly(path) => {
                format!(
                    "the program tried to change `{}`, but the sysroot and its own file are read-only",
                    path.display()
                )
            }
            Refusal::Hazard(act) => format!("the program tried to {act}, which this command does not allow"),
        })
    }
}
