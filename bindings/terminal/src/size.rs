//! Measures a terminal, for the console's layout.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::Path;

fn columns_of(file: impl IsTerminal + AsFd) -> Option<u16> {
    file.is_terminal().then(|| terminal_size::terminal_size_of(file).map_or(0, |(width, _)| width.0))
}

/// Gives the columns of the terminal at a path or, if the path is empty, of the one on standard output. The result is 0
/// if the terminal does not say, and `None` if it is no terminal.
pub fn columns(path: &Path) -> Option<u16> {
    if path.as_os_str().is_empty() {
        columns_of(io::stdout())
    } else {
        columns_of(std::fs::File::options().append(true).open(path).ok()?)
    }
}
