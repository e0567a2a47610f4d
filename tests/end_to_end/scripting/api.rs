//! Tests of the script API. Each pair of scripts in `tests/fixtures/api` must print the same in Lua and in Rhai,
//! which is the snapshot beside them.
//!
//! A pair's arguments are the lines of its `.args` file, or else an empty folder. `attaching` gets a server.

use std::fs;

use crate::common::server::Server;
use crate::common::{kscript, output, root};

fn check(group: &str, name: &str) {
    let listed = fs::read_to_string(root().join(format!("tests/fixtures/api/{group}/{name}.args"))).ok();
    let [lua, rhai] = ["lua", "rhai"].map(|language| {
        let folder = tempfile::tempdir().unwrap();
        let mut command = kscript();
        command.arg(format!("tests/fixtures/api/{group}/{name}.{language}"));
        let server =
            (name == "attaching").then(|| Server::kscript(&["tests/fixtures/kernels/boards/crew.elf", "--cores", "4"]));
        output(match (&listed, &server) {
            (Some(lines), _) => command.args(lines.lines()),
            (_, Some(server)) => command.arg(&server.address),
            _ => command.arg(folder.path()),
        })
    });
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(root().join("tests/fixtures/api").join(group));
    settings.set_prepend_module_to_snapshot(false);
    settings.bind(|| insta::assert_snapshot!(name, lua));
    for (lua, rhai) in lua.lines().zip(rhai.lines()) {
        assert_eq!(lua, rhai);
    }
    assert_eq!(lua, rhai);
}

macro_rules! pairs {
    ($($(#[$attribute:meta])* $group:ident / $name:ident,)*) => {
        /// The path and the attributes of each pair. A pair with no attribute needs no outside tool.
        const PAIRS: &[(&str, &str)] = &[$((concat!(stringify!($group), "/", stringify!($name)), stringify!($($attribute)*)),)*];
        $(#[test] $(#[$attribute])* fn $name() { check(stringify!($group), stringify!($name)) })*
    };
}

pairs! {
    control / breakpoints,
    control / history,
    control / slices,
    control / stepping,
    control / stops,
    control / watchpoints,
    data / reports,
    data / tensor_files,
    data / tensors,
    setup / attaching,
    setup / boards,
    setup / launches,
    #[ignore = "needs clang and lld"]
    setup / sources,
    values / classes,
    values / expressions,
    values / optimised,
    values / vectors,
    verdicts / findings,
    verdicts / hunts,
    verdicts / pitfalls,
    verdicts / profiles,
    verdicts / testing,
}

/// Lists the fields in the reference's tables of options.
fn option_names() -> Vec<String> {
    let reference = kscript_api::reference();
    let has_options = |heading: &str| heading.ends_with(" options") || ["Group", "Timing"].contains(&heading);
    let tables = reference.split("\n## ").filter(|section| section.lines().next().is_some_and(has_options));
    tables.flat_map(str::lines).filter_map(|row| Some(row.strip_prefix("| `")?.split_once('`')?.0.to_owned())).collect()
}

/// A script must keep each object in a variable named for its class, so that a use of one class's `address` does not
/// count for another's.
#[test]
fn every_name_is_used_in_both_languages() {
    assert!(option_names().iter().any(|name| name == "vlen"), "the reference's layout has changed");
    for language in ["lua", "rhai"] {
        let read =
            |(name, _): &(&str, &str)| fs::read_to_string(root().join(format!("tests/fixtures/api/{name}.{language}")));
        let text: String = PAIRS.iter().filter(|pair| pair.1.is_empty()).map(|pair| read(pair).unwrap()).collect();
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let is_used = |name: &String| {
            text.match_indices(name)
                .any(|(at, _)| !text[..at].ends_with(is_word) && !text[at + name.len()..].starts_with(is_word))
        };
        let is_lua = language == "lua";
        let functions = kscript_api::function_names().into_iter();
        let functions = functions.map(|name| if is_lua { name } else { name.replace(':', ".").replace("ks.", "ks::") });
        let options = option_names().into_iter().map(|name| name + if is_lua { " =" } else { ":" });
        let missing: Vec<_> = functions.chain(options).filter(|name| !is_used(name)).collect();
        assert!(missing.is_empty(), "no .{language} script uses {missing:?}");
    }
}
