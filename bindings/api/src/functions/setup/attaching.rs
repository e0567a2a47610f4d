//! Declares `ks.attach` and `dbg:detach`, for a target behind a GDB stub.

use std::time::Duration;

use kscript_tensor::{DType, Number};

use super::strings::Strings;
use crate::declare::{functions, options};
use crate::error::{Ending, Error, Result};
use crate::session::Session;
use crate::usage;
use crate::value::FromValue;
use crate::value::json::from_json;

options! {
    /// Says how long to wait for a remote target, and where its sources are.
    struct AttachOptions = "attach options" {
        /// Sets the seconds that the stub has to answer a request. The default is 5.
        timeout: Number,
        /// Interrupts a run after this many seconds, with the reason `budget`. By default there is no limit.
        run_limit: Number,
        /// Maps each folder as the compiler knew it to where its sources are now.
        source_map: Strings,
        /// Names the folder with copies of the target's loader and shared libraries. The default is the cross
        /// toolchain's.
        sysroot: String,
    }
}

/// Reads the option `name` as a number of seconds.
fn seconds(name: &str, number: Option<Number>) -> Result<Option<Duration>> {
    let Some(number) = number else { return Ok(None) };
    match Duration::try_from_secs_f64(DType::I64.to_f64(number)) {
        Ok(duration) if !duration.is_zero() => Ok(Some(duration)),
        _ => usage!("`{name}` is a number of seconds above 0, not {number}"),
    }
}

impl TryFrom<AttachOptions> for kscript_debugger::AttachOptions {
    type Error = Error;

    fn try_from(options: AttachOptions) -> Result<Self> {
        Ok(Self {
            timeout: seconds("timeout", options.timeout)?.unwrap_or(Self::default().timeout),
            run_limit: seconds("run_limit", options.run_limit)?,
            source_map: options.source_map.unwrap_or_default().into_source_map()?,
            sysroot: options.sysroot.map(Into::into),
        })
    }
}

/// Reads the options of `ks.attach` from JSON, as an editor gives them.
pub fn attach_options(json: serde_json::Value) -> Result<kscript_debugger::AttachOptions, Ending> {
    Ok(AttachOptions::from_value(from_json(json))?.try_into()?)
}

functions! { FUNCTIONS, (context, catalog);
    /// Gives a debugger for a [running target](../debugging/attach.md). `address` is the `"host:port"` of the target's
    /// GDB stub, and `elf` is the program that it runs. The target's threads are the debugger's cores.
    fn attach(address: String, elf: String, options: Option<AttachOptions>) -> Session {
        let session = Session::attach(&address, elf.as_ref(), options.unwrap_or_default().try_into()?)?;
        if context.interrupt().is_none() {
            session.catch_signals();
        }
        context.adopt(&session);
        Ok(session)
    }
}

functions! { DEBUGGER, (dbg: Session);
    /// Removes kscript's breakpoints from a remote target, and lets it run on. The end of the script does so too.
    fn detach() -> () {
        Ok(dbg.debugger().detach()?)
    }
}
