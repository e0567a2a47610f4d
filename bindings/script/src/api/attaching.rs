//! Targets behind a GDB stub.

use std::time::Duration;

use kscript_debugger::DType;

use super::loading::{Pairs, source_map};
use crate::Session;
use crate::error::{Error, Result, usage};

options! {
    /// How long a remote target is waited for.
    struct AttachOptions = "attach options" {
        /// Seconds for the stub to answer a request. The default is 5.
        timeout: kscript_debugger::Number,
        /// Seconds after which a run is interrupted, with the reason `budget`. By default there is no limit.
        run_limit: kscript_debugger::Number,
        /// As a load's.
        source_map: Pairs,
    }
}

fn seconds(name: &str, number: Option<kscript_debugger::Number>) -> Result<Option<Duration>> {
    let duration = |number| match Duration::try_from_secs_f64(DType::I64.to_f64(number)) {
        Ok(duration) if !duration.is_zero() => Ok(duration),
        _ => usage!("`{name}` is a number of seconds above 0, not {number}"),
    };
    number.map(duration).transpose()
}

impl TryFrom<AttachOptions> for kscript_debugger::AttachOptions {
    type Error = Error;

    fn try_from(options: AttachOptions) -> Result<Self> {
        Ok(Self {
            timeout: seconds("timeout", options.timeout)?.unwrap_or(Self::default().timeout),
            run_limit: seconds("run_limit", options.run_limit)?,
            source_map: source_map(options.source_map)?,
        })
    }
}

functions! { FUNCTIONS, (host);
    /// The same debugger on a [running target](attach.md), behind the GDB stub at `"host:port"`. Its threads are the cores.
    fn attach(address: String, elf: String, options: Option<AttachOptions>) -> Session {
        let session = Session::attach(&address, elf.as_ref(), options.unwrap_or_default().try_into()?)?;
        host.interrupt.is_none().then(|| session.catch_signals());
        host.adopt(&session);
        Ok(session)
    }
}

functions! { DEBUGGER, (host, dbg: Session);
    /// Lets a remote target run on without our breakpoints. The end of the script does so too.
    fn detach() -> () {
        Ok(dbg.debugger().detach()?)
    }
}
