//! `kscript exec` runs a Linux program as `qemu-riscv64` does.

use std::ffi::OsString;
use std::io::{Write, stderr};
use std::path::PathBuf;

use clap::Args;
use kscript_debugger::{Fault, Motion, Reason};
use signal_hook::consts::{SIGBUS, SIGILL, SIGSEGV, SIGTRAP};

use super::run;
use crate::failure::Failure;
use crate::flags::Device;

#[derive(Args)]
#[command(mut_arg("vlen", |it| it.default_value("128")), mut_arg("cores", |it| it.default_value("4")))]
pub struct Exec {
    #[command(flatten)]
    device: Device,
    /// Where the loader and the shared libraries are
    #[arg(short = 'L', value_name = "FOLDER")]
    prefix: Option<PathBuf>,
    /// Set variables for the program
    #[arg(short = 'E', value_name = "NAME=VALUE", value_delimiter = ',')]
    set: Vec<OsString>,
    /// Keep variables from the program
    #[arg(short = 'U', value_name = "NAME", value_delimiter = ',')]
    unset: Vec<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    words: Vec<OsString>,
}

pub fn exec(exec: Exec) -> Result<u8, Failure> {
    let mut options = exec.device.options()?;
    options.host.is_whole_host = true;
    options.host.sysroot = exec.prefix.or(options.host.sysroot).or(std::env::var_os("QEMU_LD_PREFIX").map(Into::into));
    options.arguments = exec.words[1..].to_vec();
    let name_of = |variable: &OsString| variable.to_string_lossy().split('=').next().unwrap_or_default().to_owned();
    let mut given = exec.set;
    given.append(&mut options.environment);
    options.environment =
        std::env::vars_os().map(|(name, value)| format!("{}={}", name.display(), value.display()).into()).collect();
    options.environment.retain(|old| given.iter().all(|new| name_of(new) != name_of(old)));
    options.environment.extend(given);
    options.environment.retain(|variable| !exec.unset.contains(&name_of(variable)));

    let session = run::load(&[PathBuf::from(&exec.words[0])], options)?;
    let stop = session.perform(Motion::Resume)?;
    let findings = session.debugger().findings()?;
    for finding in &findings {
        _ = writeln!(stderr(), "{}", finding.text());
    }
    if stop.reason == Reason::Done {
        let code = stop.exit_code.unwrap_or(0) as u8;
        return Ok(if code == 0 { u8::from(!findings.is_empty()) } else { code });
    }
    let text = run::describe_stop(&mut session.debugger(), &stop)?;
    let Some(fault) = stop.fault else { return Err(Failure::Guest(text)) };
    _ = writeln!(stderr(), "kscript: {text}");
    let signal = match fault {
        Fault::Signal(number) => number as i32,
        Fault::Unmapped { .. } | Fault::Protected { .. } => SIGSEGV,
        Fault::MisalignedAtomic { .. } => SIGBUS,
        Fault::Trap => SIGTRAP,
        _ => SIGILL,
    };
    _ = signal_hook::low_level::emulate_default_handler(signal);
    Ok(128 + signal as u8)
}
