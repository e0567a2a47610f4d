//! Declares `ks.load`, and the options that describe a device.

use std::path::PathBuf;

use kscript_debugger::{
    Address, Agnostic, BoardRegion, Config, Debugger, HostOptions, Kind, Kinds, Options, Stdin, Translate,
};
use kscript_text::suggestion;

use super::strings::Strings;
use super::timing::ProfileOption;
use crate::declare::{functions, options};
use crate::error::{Ending, Error, Result};
use crate::session::Session;
use crate::usage;
use crate::value::convert::{Bytes, OneOrMany, conversion};
use crate::value::json::from_json;
use crate::value::{FromValue, Value};

options! {
    /// Describes the device, and how source is built for it.
    struct LoadOptions = "load options" {
        /// Sets the number of cores, from 1 to 1024, or lists groups of cores. The default is 1.
        cores: Cores,
        /// Gives the device only these extensions, as `-march` spells them. Any other instruction is illegal. The
        /// default is every extension that kscript has.
        isa: String,
        /// Sets the bits in a vector register, which must be a power of two from 128 to 16384. The default is 256.
        vlen: u64,
        /// Sets the bytes of local memory on each core. The default is 256 KiB.
        local_memory: u64,
        /// Makes a transfer fault unless its addresses, strides and length are multiples of this. The default is 1.
        dma_alignment: u64,
        /// Decides the order in which cores run and transfers land. With the default, 0, the cores take turns in order,
        /// and each transfer lands as late as is legal.
        seed: u64,
        /// Says what agnostic vector lanes hold: their old values with `"keep"`, the default, or all ones with
        /// `"ones"`.
        agnostic: Agnostic,
        /// Turns on all the [checks](../checks/overview.md) with `true`, or lists the kinds of finding to look for.
        /// `leak` is on only if it is listed, as in `{ "all", "leak" }`. The default is `true` under `kscript test`, and
        /// otherwise `false`.
        checks: Kinds,
        /// Stops the run at each new finding. Findings are collected either way. It turns `checks` on, unless that is
        /// given.
        stop_on_finding: bool,
        /// Runs [unchecked](../checks/overview.md#skipping-set-up-code) until this function is first called, and takes
        /// all earlier memory as defined. It turns `checks` on, unless that is given.
        check_from: String,
        /// Says that the device's cores keep their accesses in order. A relaxed or `volatile` hand-over is then no
        /// [race](../checks/races.md).
        in_order: bool,
        /// Gives the device's timing for [`dbg:profile()`](../checking/profiling.md), or `true` for the default timing.
        /// It slows no run.
        profile: ProfileOption,
        /// Stops a launch after this many instructions. Resuming then allows as many again.
        budget: u64,
        /// Limits the bytes that the checkpoints for going back may take. The default is 192 MiB. With fewer, a seek
        /// has more to replay.
        history_memory: u64,
        /// Turns off the translation of hot code to the host's instructions. The results are the same.
        interpret: bool,
        /// Lists flags for the compiler, when the file is source.
        flags: Vec<String>,
        /// Says which legal `vl` is granted for a request between VLMAX and twice that: the `"largest"`, which is the
        /// default, or the `"smallest"`.
        vl: GrantedVl,
        /// Lists a program's arguments, which follow its name.
        args: Vec<String>,
        /// Sets a program's environment variables, as a table by name or a list of `NAME=value`. It has no others.
        environment: Strings,
        /// Names the folder in which a program finds its loader and shared libraries, read-only. The default is the
        /// cross toolchain's.
        sysroot: String,
        /// Lists the host's folders that a program may read and write. A table maps the program's own paths to them.
        mounts: Strings,
        /// Keeps a program's changes to its mounts out of the host's folders, as `dbg:copy_on_write()` does.
        copy_on_write: bool,
        /// Holds a program's standard input. The default is empty.
        stdin: Bytes,
        /// Lists the regions of a board's memory. They replace the RAM beyond a bare-metal program's last segment.
        memory: Vec<RegionOptions>,
        /// Maps each folder as the compiler knew it to where its sources are now.
        source_map: Strings,
    }
}

options! {
    /// Describes the cores of one type. Core numbers run through the groups in order.
    struct GroupOptions = "group" {
        /// Names the group, for `dbg:launch` and `dbg:cores`.
        r#type: String,
        /// Sets the number of cores in the group.
        count: u64,
    }
}

options! {
    /// Describes one region of a board's memory. The ELF's segments may lie in it.
    struct RegionOptions = "region options" {
        /// Names the region in messages.
        name: String,
        /// Sets the address of the region's first byte.
        address: i64,
        /// Sets the region's size in bytes.
        size: u64,
        /// Gives each core its own copy of the region, as with local memory. It then cannot hold code.
        per_core: bool,
    }
}

#[derive(PartialEq)]
enum GrantedVl {
    Largest,
    Smallest,
}

conversion! { GrantedVl = "string", from "\"largest\" or \"smallest\"" {
    Value::Text(name) if name == "largest" => GrantedVl::Largest,
    Value::Text(name) if name == "smallest" => GrantedVl::Smallest,
} }

conversion! { Agnostic = "string", from "\"keep\" or \"ones\"" {
    Value::Text(name) if name == "keep" => Agnostic::Keep,
    Value::Text(name) if name == "ones" => Agnostic::Ones,
} }

conversion! { Kinds = "boolean or list of string", from "true, false or a list of kinds" {
    Value::Boolean(true) => Kinds::ALL,
    Value::Boolean(false) => Kinds::default(),
    list @ Value::List(_) => {
        kinds_named(Vec::<String>::from_value(list)?.iter().map(String::as_str))?
    },
} }

/// Finds kinds of finding by their names. `all` stands for those that are on by default. The error lists the kinds.
pub fn kinds_named<'a>(wanted: impl Iterator<Item = &'a str>) -> Result<Kinds> {
    let names = Kind::NAMED.map(|(_, name)| name);
    let mut kinds = Vec::new();
    for name in wanted {
        match Kind::named(name) {
            Some(kind) => kinds.push(kind),
            None if name == "all" => kinds.extend(Kinds::ALL.iter()),
            None => return usage!("`{name}` is not one of {}{}", names.join(", "), suggestion(name, names)),
        }
    }
    Ok(kinds.into_iter().collect())
}

/// Holds the number of cores in each group. A plain count is one group, and has no names.
struct Cores {
    names: Vec<String>,
    counts: Vec<u64>,
}

conversion! { Cores = "integer or list of group", from "a count or a list of groups" {
    count @ Value::Number(_) => Cores { names: Vec::new(), counts: vec![u64::from_value(count)?] },
    groups @ Value::List(_) => Cores::of_groups(Vec::from_value(groups)?)?,
} }

impl Cores {
    fn of_groups(groups: Vec<GroupOptions>) -> Result<Self> {
        let mut cores = Self { names: Vec::new(), counts: Vec::new() };
        for group in groups {
            let (Some(name), Some(count)) = (group.r#type, group.count) else {
                return usage!("each group needs a `type` and a `count`");
            };
            cores.names.push(name);
            cores.counts.push(count);
        }
        Ok(cores)
    }
}

impl TryFrom<RegionOptions> for BoardRegion {
    type Error = Error;

    fn try_from(RegionOptions { name, address, size, per_core }: RegionOptions) -> Result<Self> {
        let (Some(address), Some(size)) = (address, size) else {
            return usage!("each region of `memory` needs an `address` and a `size`");
        };
        let start = Address(address as u64);
        Ok(Self { name: name.unwrap_or_else(|| start.to_string()), start, size, per_core: per_core.unwrap_or(false) })
    }
}

impl TryFrom<LoadOptions> for Options {
    type Error = Error;

    fn try_from(options: LoadOptions) -> Result<Self> {
        let mut default = Config::default();
        if let Some(Err(cause)) = options.isa.map(|isa| default.set_isa(&isa)) {
            return usage!("in `isa`: {cause}");
        }
        let cores = options.cores.unwrap_or(Cores { names: Vec::new(), counts: default.groups.clone() });
        let stop_on_finding = options.stop_on_finding.unwrap_or(false);
        let device = Config {
            groups: cores.counts,
            vlen: options.vlen.unwrap_or(default.vlen),
            local_memory: options.local_memory.unwrap_or(default.local_memory),
            dma_alignment: options.dma_alignment.unwrap_or(default.dma_alignment),
            seed: options.seed.unwrap_or(default.seed),
            agnostic: options.agnostic.unwrap_or(default.agnostic),
            smallest_vl: options.vl == Some(GrantedVl::Smallest),
            memory: options.memory.into_iter().flatten().map(BoardRegion::try_from).collect::<Result<_>>()?,
            history_memory: options.history_memory.unwrap_or(default.history_memory),
            translate: if options.interpret == Some(true) { Translate::Never } else { default.translate },
            ..default
        };
        Ok(Self {
            device,
            group_names: cores.names,
            budget: options.budget,
            checks: options.checks.unwrap_or(if stop_on_finding || options.check_from.is_some() {
                Kinds::ALL
            } else {
                Kinds::default()
            }),
            stop_on_finding,
            in_order: options.in_order.unwrap_or(false),
            check_from: options.check_from,
            timing: options.profile.unwrap_or_default().into_timing()?,
            flags: options.flags.into_iter().flatten().map(Into::into).collect(),
            program_name: None,
            arguments: options.args.unwrap_or_default().into_iter().map(Into::into).collect(),
            environment: options.environment.unwrap_or_default().into_environment(),
            mounts: options.mounts.unwrap_or_default().into_mounts(),
            copy_on_write: options.copy_on_write.unwrap_or(false),
            stdin: Stdin::Bytes(options.stdin.map(|bytes| bytes.0).unwrap_or_default()),
            host: HostOptions { sysroot: options.sysroot.map(PathBuf::from), ..HostOptions::default() },
            source_map: options.source_map.unwrap_or_default().into_source_map()?,
        })
    }
}

/// Reads the options of `ks.load` from JSON, as an editor gives them.
pub fn load_options(json: serde_json::Value) -> Result<Options, Ending> {
    Ok(LoadOptions::from_value(from_json(json))?.try_into()?)
}

functions! { FUNCTIONS, (context, catalog);
    /// Loads a program on a fresh device, and gives its debugger. `file` is an ELF, or one or more C, C++ or assembly
    /// sources, which are built first.
    fn load(file: OneOrMany<String>, options: Option<LoadOptions>) -> Session {
        let files: Vec<_> = file.0.into_iter().map(PathBuf::from).collect();
        let mut options = options.unwrap_or_default();
        if context.test_run().is_some() {
            options.checks.get_or_insert(Kinds::ALL);
        }
        let session = Session::new(Debugger::load(&files, options.try_into()?)?);
        session.pass_warnings();
        context.adopt(&session);
        Ok(session)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_and_tables_mean_the_same_options() {
        let groups = json!([{ "type": "cube", "count": 1 }, { "type": "vector", "count": 2 }]);
        let given = json!({ "cores": groups, "environment": { "A": "1" }, "mounts": ["data"], "vl": "smallest" });
        let options = load_options(given).unwrap();
        assert_eq!(options.group_names, ["cube", "vector"]);
        assert_eq!(options.device.groups, [1, 2]);
        assert_eq!(options.environment, load_options(json!({ "environment": ["A=1"] })).unwrap().environment);
        assert_eq!(options.mounts, [("data".into(), "data".into())]);
        assert!(options.device.smallest_vl);
    }

    #[test]
    fn stopping_on_findings_turns_the_checks_on_unless_they_are_given() {
        assert!(!load_options(json!({ "stop_on_finding": true })).unwrap().checks.is_empty());
        assert!(load_options(json!({ "stop_on_finding": true, "checks": false })).unwrap().checks.is_empty());
    }
}
