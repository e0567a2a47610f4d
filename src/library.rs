//! The Lua of `scripts/lib` that is built into the binary, and that kscript runs itself.

use kscript_console::Library;

/// Embeds modules, folder by folder. The file `scripts/lib/FOLDER/NAME.lua` is the module `kscript.FOLDER.NAME`.
macro_rules! library {
    ($($folder:literal: $($name:literal),*;)*) => {
        &[$($((
            concat!("kscript.", $folder, ".", $name),
            include_str!(concat!("../scripts/lib/", $folder, "/", $name, ".lua")),
        ),)*)*]
    };
}

/// These modules are the console's commands and its dashboard. The first one loads the others.
pub const CONSOLE: Library = library! {
    "console": "init", "breakpoints", "history", "inspecting", "memory", "running", "view", "print", "common";
    "dashboard": "init", "command", "draw", "modules", "state";
    "hunts": "report";
};

/// These modules are the hunts behind `ks.hunt`. The first one loads the others.
pub const HUNTS: Library = library! {
    "hunts": "init", "wrong_output", "patterns", "flaky", "regression", "bisect", "explain", "report";
    "causes": "init", "case", "lines", "findings", "arithmetic", "lengths", "inputs", "siblings",
        "departures", "edits", "repair";
    "console": "common";
};
