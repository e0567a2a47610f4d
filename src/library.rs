//! The Lua of `scripts/lib` that is built into the binary.

use kscript_script::Library;

macro_rules! library {
    ($($folder:literal: $($name:literal),*;)*) => {
        &[$($((
            concat!("kscript.", $folder, ".", $name),
            include_str!(concat!("../scripts/lib/", $folder, "/", $name, ".lua")),
        ),)*)*]
    };
}

pub const CONSOLE: Library = library! {
    "console": "init", "breakpoints", "history", "looking", "memory", "running", "view", "print", "common";
    "dashboard": "init", "command", "draw", "modules", "state";
    "hunts": "report";
};

pub const HUNTS: Library = library! {
    "hunts": "init", "wrong_output", "patterns", "flaky", "regression", "bisect", "report";
    "console": "common";
};
