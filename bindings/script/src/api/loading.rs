//! Loading a program, and the script's own surroundings.

use std::path::PathBuf;

use kscript_debugger::{Address, Agnostic, BoardRegion, Config, Debugger, Kinds, Options, Stdin, Translate};

use crate::Session;
use crate::convert::{Bytes, Several, conversion};
use crate::error::{Error, usage};
use crate::value::Value;

options! {
    /// The device, and how source is built for it.
    struct LoadOptions = "load options" {
        /// A count from 1 to 1024, or a list of groups. The default is 1.
        cores: Cores,
        /// Bits in a vector register: a power of two from 128 to 16384. The default is 256.
        vlen: u64,
        /// Bytes of local memory on each core. The default is 256 KiB.
        local_memory: u64,
        /// A transfer faults unless its addresses, strides and length are multiples of this. The default is 1.
        dma_alignment: u64,
        /// The schedule. The default, 0, is round robin and lands each transfer as late as is legal.
        seed: u64,
        /// What agnostic vector lanes hold: `"keep"`, the default, or `"ones"`.
        agnostic: Agnostic,
        /// `true`, or a list of the kinds of [finding](checks.md) to look for. The default is `false`, and under `kscript test` `true`.
        checks: Kinds,
        /// Stop at each new finding. They are collected either way. It turns `checks` on unless that is given.
        stop_on_finding: bool,
        /// The device's cores keep their accesses in order, so a relaxed or `volatile` hand-over is no [race](checks/races.md).
        in_order: bool,
        /// For [`dbg:profile()`](profiling.md): `true` for the default timing, or the device's own. It slows no run.
        profile: super::timing::Profiling,
        /// Instructions after which a launch stops. Resuming then allows as many again.
        budget: u64,
        /// Bytes that the checkpoints for going back may take. The default is 192 MiB. With fewer, a seek replays more.
        history_memory: u64,
        /// Never translate hot code to the host's. The results are the same.
        interpret: bool,
        /// Compiler flags, when the file is source.
        flags: Vec<String>,
        /// Which `vl` a request of less than twice VLMAX gets: `"largest"`, the default, or `"smallest"`.
        vl: Smallest,
        /// A program's arguments, after its name.
        args: Vec<String>,
        /// Its variables, by name or as a list of `NAME=value`. It has no others.
        environment: Pairs,
        /// The host's folders that it may read and write: a list, or a table from its own paths to the host's.
        mounts: Pairs,
        /// Keep its changes to the mounts out of the host's folders, as `dbg:copy_on_write()` does.
        copy_on_write: bool,
        /// Its standard input. The default is empty.
        stdin: Bytes,
        /// A board's memory map, in place of the RAM beyond a bare-metal program's last segment.
        memory: Vec<RegionOptions>,
        /// For sources that have moved: a table from folders as the compiler knew them to where they are now.
        source_map: Pairs,
    }
}

options! {
    /// Cores of one type. Core numbers run through the groups in order.
    struct GroupOptions = "group" {
        /// The name that `launch` and `cores` know it by.
        r#type: String,
        /// How many cores it has.
        count: u64,
    }
}

options! {
    /// One range of a board's memory. The ELF's segments may lie in it.
    struct RegionOptions = "region options" {
        /// For messages.
        name: String,
        /// Where it starts.
        address: i64,
        /// Its bytes.
        size: u64,
        /// Give each core its own, as with local memory. It then cannot hold code.
        per_core: bool,
    }
}

pub(super) struct Smallest(bool);

conversion!(Smallest = "string", from "\"largest\" or \"smallest\"" {
    Value::Text(name) if name == "largest" || name == "smallest" => Smallest(name == "smallest"),
});

/// Strings, each with its key if it came from a table.
#[derive(Default)]
pub(super) struct Pairs(Vec<(Option<String>, String)>);

conversion!(Pairs = "list or table", from "a list or a table of strings" {
    list @ Value::List(_) => Pairs(Vec::from_value(list)?.into_iter().map(|text| (None, text)).collect()),
    Value::Table(entries) => {
        Pairs(entries.into_iter().map(|(key, text)| Ok((Some(key.to_string()), String::from_value(text)?))).collect::<Result<_, Error>>()?)
    },
});

pub(super) fn source_map(pairs: Option<Pairs>) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
    let pair = |(from, to): (Option<String>, String)| match from {
        Some(from) => Ok((from.into(), to.into())),
        None => usage!("`source_map` is a table, from the compiler's folder to the one here"),
    };
    pairs.unwrap_or_default().0.into_iter().map(pair).collect()
}

fn region(RegionOptions { name, address, size, per_core }: RegionOptions) -> Result<BoardRegion, Error> {
    let Some((address, size)) = address.zip(size) else {
        return usage!("each region of `memory` needs an `address` and a `size`");
    };
    let start = Address(address as u64);
    Ok(BoardRegion {
        name: name.unwrap_or_else(|| start.to_string()),
        start,
        size,
        per_core: per_core.unwrap_or(false),
    })
}

pub(super) struct Cores {
    names: Vec<String>,
    counts: Vec<u64>,
}

conversion!(Cores = "integer or list of group", from "a count or a list of groups" {
    count @ Value::Number(_) => Cores { names: Vec::new(), counts: vec![u64::from_value(count)?] },
    groups @ Value::List(_) => {
        let complete = |group: GroupOptions| group.r#type.zip(group.count).map_or_else(|| usage!("each group needs a `type` and a `count`"), Ok);
        let (names, counts) = Vec::from_value(groups)?.into_iter().map(complete).collect::<Result<_, Error>>()?;
        Cores { names, counts }
    },
});
conversion!(Agnostic = "string", from "\"keep\" or \"ones\"" {
    Value::Text(name) if name == "keep" => Agnostic::Keep,
    Value::Text(name) if name == "ones" => Agnostic::Ones,
});

impl TryFrom<LoadOptions> for Options {
    type Error = Error;

    fn try_from(options: LoadOptions) -> Result<Self, Error> {
        let [environment, mounts] =
            [options.environment, options.mounts].map(|pairs| pairs.unwrap_or_default().0.into_iter());
        let default = Config::default();
        let (group_names, groups) = options.cores.map(|cores| (cores.names, cores.counts)).unzip();
        Ok(Self {
            device: Config {
                groups: groups.unwrap_or(default.groups),
                vlen: options.vlen.unwrap_or(default.vlen),
                local_memory: options.local_memory.unwrap_or(default.local_memory),
                dma_alignment: options.dma_alignment.unwrap_or(default.dma_alignment),
                seed: options.seed.unwrap_or(default.seed),
                agnostic: options.agnostic.unwrap_or(default.agnostic),
                smallest_vl: options.vl.is_some_and(|vl| vl.0),
                memory: options.memory.into_iter().flatten().map(region).collect::<Result<_, _>>()?,
                history_memory: options.history_memory.unwrap_or(default.history_memory),
                translate: if options.interpret == Some(true) { Translate::Never } else { default.translate },
                ..default
            },
            group_names: group_names.unwrap_or_default(),
            budget: options.budget,
            checks: options
                .checks
                .or((options.stop_on_finding == Some(true)).then_some(Kinds::ALL))
                .unwrap_or_default(),
            stop_on_finding: options.stop_on_finding.unwrap_or(false),
            in_order: options.in_order.unwrap_or(false),
            timing: options.profile.unwrap_or_default().0.over(Default::default())?,
            flags: options.flags.into_iter().flatten().map(Into::into).collect(),
            arguments: options.args.unwrap_or_default(),
            environment: environment
                .map(|(name, text)| name.map_or(text.clone(), |name| format!("{name}={text}")))
                .collect(),
            mounts: mounts.map(|(inside, folder)| (inside.unwrap_or(folder.clone()).into(), folder.into())).collect(),
            copy_on_write: options.copy_on_write.unwrap_or(false),
            stdin: Stdin::Bytes(options.stdin.map(|bytes| bytes.0).unwrap_or_default()),
            source_map: source_map(options.source_map)?,
        })
    }
}

functions! { FUNCTIONS, (host);
    /// A debugger on a fresh device. `file` is an ELF, or one or more C, C++ or assembly sources, which are built first.
    fn load(file: Several<String>, options: Option<LoadOptions>) -> Session {
        let files: Vec<_> = file.0.into_iter().map(PathBuf::from).collect();
        let mut options = options.unwrap_or_default();
        options.checks = options.checks.or(host.trial.as_ref().map(|_| Kinds::ALL));
        let session = Session::new(Debugger::load(&files, options.try_into()?)?);
        session.pass_warnings();
        host.adopt(&session);
        Ok(session)
    }

    /// A path beside the script. Other paths are relative to the working directory.
    fn here(path: String) -> String {
        Ok(host.script.parent().unwrap_or(&host.script).join(path).to_string_lossy().into_owned())
    }

    /// The arguments that follow the script on the command line.
    fn args() -> Vec<String> {
        Ok(host.arguments.clone())
    }

    /// Raises an error with the message if `ok` is false, nothing, or a comparison or a hunt's result that is not `ok`.
    fn assert(ok: Value, message: Option<Value>) -> () {
        if !matches!(ok.field("ok").unwrap_or(&ok), Value::Nil | Value::Boolean(false)) {
            return Ok(());
        }
        if let Value::Watched(watched) = &ok {
            watched.notice.settle();
        }
        let differences = super::tensors::differences(&ok).filter(|_| ok.field("text").is_none());
        match (message.or(ok.field("text").cloned()), differences) {
            (None, None) => usage!("assertion failed"),
            (Some(Value::Text(message)), Some(differences)) => usage!("assertion failed: {message}: {differences}"),
            (Some(Value::Text(words)), None) | (None, Some(words)) => usage!("assertion failed: {words}"),
            (Some(other), _) => usage!("assertion failed: {}", super::reports::json(host, other)?),
        }
    }

    /// Ends the script, with an exit code from 0, the default, to 255. It cannot be caught.
    fn exit(code: Option<u64>) -> () {
        let code = code.unwrap_or(0);
        u8::try_from(code).map_or_else(|_| usage!("an exit code is 0 to 255, not {code}"), |code| Err(Error::Exit(code)))
    }
}
