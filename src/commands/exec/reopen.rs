//! Writes the shell command that opens a run of `exec` in the console, from any folder.
//!
//! The command goes into reports, so it has the values of few variables. The rest come from the shell that runs it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use kscript_debugger::Key;

use super::command_line::{CommandLine, OwnFlag};
use super::environment::{Environment, Variable};

/// These flags of kscript's are left out of the command, or are given anew.
const NOT_REPEATED: [&str; 4] = ["results", "directory", "environment", "stop-on-finding"];
/// A shorter secret would be found in words that have nothing to do with it.
const MIN_SECRET_LENGTH: usize = 6;
const FILTER_FLAG: &str = "--gtest_filter=";

/// Quotes a word for a shell, so that it stays on one line and is safe to print.
fn quote(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+=/.,:@%".contains(byte);
    match str::from_utf8(word) {
        Ok(text) if !text.is_empty() && word.iter().all(is_plain) => text.to_owned(),
        Ok(text) if !text.contains(char::is_control) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => format!("$'{}'", word.escape_ascii()),
    }
}

/// Quotes a word, with a reference to the variable in place of each secret's value that it holds.
fn quote_hiding(word: &[u8], secrets: &[Variable]) -> String {
    let found = secrets.iter().find_map(|secret| {
        let value = secret.value.as_bytes();
        let start = word.windows(value.len()).position(|window| window == value)?;
        Some((&word[..start], &secret.name, &word[start + value.len()..]))
    });
    let Some((before, name, after)) = found else { return quote(word) };
    let [before, after] =
        [before, after].map(|it| if it.is_empty() { String::new() } else { quote_hiding(it, secrets) });
    let name = name.to_string_lossy().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("{before}\"${name}\"{after}")
}

/// Gives the file that is kscript's standard input, if that is a regular file.
fn stdin_file() -> Option<PathBuf> {
    std::fs::read_link("/proc/self/fd/0").ok().filter(|path| path.is_absolute() && path.is_file())
}

/// Holds the parts of the command for one run.
pub struct Reopen {
    flags: Vec<OsString>,
    program: PathBuf,
    arguments: Vec<OsString>,
    secrets: Vec<Variable>,
}

impl Reopen {
    /// Describes a run that starts in the present working directory.
    pub fn new(line: &CommandLine, environment: &Environment) -> Self {
        let own = |name: &str, value: OsString| OwnFlag { name: name.to_owned(), value: Some(value) }.word();
        let mut flags = Vec::from_iter(std::env::current_dir().map(|folder| own("directory", folder.into())));
        flags.extend(line.qemu.words());
        flags.extend(line.own.iter().filter(|flag| !NOT_REPEATED.contains(&&*flag.name)).map(OwnFlag::word));
        flags.extend(stdin_file().map(|path| own("stdin", path.into())));
        let variables = environment.variables();
        flags.extend(variables.iter().filter(|it| it.is_public()).map(|it| own("env", it.text())));
        // The name alone shows that the run had a variable, whose value must come from the shell.
        let hidden = variables.iter().filter(|it| it.is_from_flag && !it.is_public());
        flags.extend(hidden.map(|it| own("env", it.name.clone())));

        // A secret that `-U` has kept from the program may still be among its arguments.
        let mut secrets = [variables, Environment::of_host().variables()].concat();
        secrets.retain(|variable| variable.value.len() >= MIN_SECRET_LENGTH && variable.is_secret());
        let (program, arguments) = (line.program.clone(), line.arguments.clone());
        Self { flags, program, arguments, secrets }
    }

    fn join<'a>(&self, words: impl Iterator<Item = &'a OsStr>) -> String {
        words.map(|word| quote_hiding(word.as_bytes(), &self.secrets)).collect::<Vec<_>>().join(" ")
    }

    /// Names the run: by the googletest cases that it selects, or else by its program and arguments.
    pub fn name(&self) -> String {
        let filter = self.arguments.iter().rev().find_map(|word| word.to_str()?.strip_prefix(FILTER_FLAG));
        let words = self.program.file_name().into_iter().chain(self.arguments.iter().map(OsString::as_os_str));
        let filter =
            filter.filter(|it| !self.secrets.iter().any(|secret| it.contains(&*secret.value.to_string_lossy())));
        filter.map_or_else(|| self.join(words), str::to_owned)
    }

    /// Gives the command. With a key, the run stops only at the finding that has it.
    pub fn command(&self, finding: Option<Key>) -> String {
        let mut words: Vec<OsString> = ["kscript", "exec", "--debug"].map(Into::into).into();
        words.extend(finding.map(|key| format!("--finding={key}").into()));
        words.extend_from_slice(&self.flags);
        if self.program.as_os_str().as_bytes().starts_with(b"-") {
            words.push("--".into());
        }
        words.push(self.program.clone().into());
        self.join(words.iter().chain(&self.arguments).map(OsString::as_os_str))
    }
}

#[cfg(test)]
mod tests {
    use super::super::qemu::Change;
    use super::*;

    #[test]
    fn a_word_is_quoted_as_a_shell_reads_it() {
        let words = [&b"--vlen=256"[..], b"", b"A.*", b"it's", b"a'\n\xff"].map(quote);
        assert_eq!(words, ["--vlen=256", "''", "'A.*'", r"'it'\''s'", r"$'a\'\n\xff'"]);
    }

    #[test]
    fn a_secret_among_the_arguments_becomes_its_variable() {
        let words = ["-U", "HOME", "tests", "--login=me hunter22!"].map(Into::into).into();
        let line = CommandLine::read(None, words, |_| None).unwrap();
        let mut environment = Environment::of_host();
        environment.apply(&Change::Set("MY_TOKEN=hunter22".into()));
        let reopen = Reopen::new(&line, &environment);
        assert_eq!(reopen.name(), r#"tests '--login=me '"$MY_TOKEN"'!'"#);
        assert!(reopen.command(None).contains(" -U HOME ") && !reopen.command(None).contains("hunter22"));
        assert!(reopen.command(None).contains(" --env=MY_TOKEN "));
        let filtered = Reopen { arguments: vec!["--gtest_filter=Login.hunter22".into()], ..reopen };
        assert_eq!(filtered.name(), r#"tests --gtest_filter=Login."$MY_TOKEN""#);
    }
}
