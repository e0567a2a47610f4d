//! A program's environment variables: where they come from, and which of them a report may show.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::qemu::Change;

/// A variable is secret if its name has one of these anywhere in it.
const SECRET_PARTS: [&str; 9] =
    ["TOKEN", "SECRET", "PASSW", "PASSPHRASE", "CREDENTIAL", "AUTH", "COOKIE", "PRIVATE", "WEBHOOK"];
/// A variable is secret if a word of its name ends in one of these.
const SECRET_ENDINGS: [&str; 7] = ["KEY", "KEYS", "PASS", "PW", "PWD", "DSN", "JWT"];
/// A desktop has many variables about its session, whose values are short words. A session's id is no shorter than this.
const MIN_SESSION_ID_LENGTH: usize = 16;
/// Variables whose names start like this steer the loader, OpenMP or googletest, and are safe to show.
const PUBLIC_PREFIXES: [&str; 6] = ["LD_", "OMP_", "GOMP_", "KMP_", "GTEST_", "GLIBC_TUNABLES"];

#[derive(Clone)]
pub struct Variable {
    pub name: OsString,
    pub value: OsString,
    /// This is set if a flag gave the variable, so that it is no more private than the program's arguments.
    pub is_from_flag: bool,
}

/// Says whether a variable's name marks its value as a credential. A small number of keys is only a count.
fn is_named_as_secret(name: &str, value: &str) -> bool {
    let name = name.to_uppercase().replace("AUTHOR_", "_");
    let is_count = |word: &str| word == "KEYS" && value.parse::<u8>().is_ok();
    let is_secret_word = |word: &str| {
        word == "PAT"
            || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending)) && !is_count(word)
            || word.ends_with("SESSION") && value.len() >= MIN_SESSION_ID_LENGTH
    };
    SECRET_PARTS.iter().any(|part| name.contains(part)) || name.split('_').any(is_secret_word)
}

/// Says whether a value holds a private key, or a URL with a password.
fn holds_secret(value: &str) -> bool {
    let has_password = |rest: &str| rest.split('/').next().is_some_and(|authority| authority.contains('@'));
    value.contains("-----BEGIN") || value.split("://").skip(1).any(has_password)
}

impl Variable {
    /// Splits `NAME=value`.
    fn parse(text: &OsStr, is_from_flag: bool) -> Self {
        let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
        Self { name: parts.next().unwrap_or_default(), value: parts.next().unwrap_or_default(), is_from_flag }
    }

    /// Gives `NAME=value`.
    pub fn text(&self) -> OsString {
        [&*self.name, OsStr::new("="), &self.value].into_iter().collect()
    }

    /// Says whether the variable looks like a credential. The path of a file that holds one is no secret itself.
    pub fn is_secret(&self) -> bool {
        let path = Path::new(&self.value);
        let has_secret_name = is_named_as_secret(&self.name.to_string_lossy(), &self.value.to_string_lossy())
            && !(path.is_absolute() && path.exists());
        has_secret_name || holds_secret(&self.value.to_string_lossy())
    }

    /// Says whether a report may show the value. Any variable may hold a secret, whatever its name, so an
    /// inherited one is shown only if it is known to be harmless. One that looks secret is not, even if a flag gave it.
    pub fn is_public(&self) -> bool {
        let is_known = PUBLIC_PREFIXES.iter().any(|prefix| self.name.as_bytes().starts_with(prefix.as_bytes()));
        (self.is_from_flag || is_known) && !self.is_secret()
    }
}

/// Holds a program's variables in their order.
pub struct Environment(Vec<Variable>);

impl Environment {
    pub fn of_host() -> Self {
        Self(std::env::vars_os().map(|(name, value)| Variable { name, value, is_from_flag: false }).collect())
    }

    /// Sets or removes a variable. A new one comes first, as under QEMU.
    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::Unset(name) => self.0.retain(|variable| variable.name != *name),
            Change::Set(text) => {
                let new = Variable::parse(text, true);
                match self.0.iter_mut().find(|old| old.name == new.name) {
                    Some(old) => *old = new,
                    None => self.0.insert(0, new),
                }
            }
        }
    }

    pub fn variables(&self) -> &[Variable] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variable(text: &str) -> Variable {
        Variable::parse(text.as_ref(), false)
    }

    #[test]
    fn a_credential_is_known_by_its_name_or_by_its_form() {
        for text in [
            "GITHUB_TOKEN=x",
            "apikey=x",
            "MYSQL_PWD=x",
            "GH_PAT=x",
            "DB_PASSWORD=123",
            "DB_PASS=123",
            "OP_SESSION_a=0123456789abcdef",
            "A=https://me:x@host/",
        ] {
            assert!(variable(text).is_secret(), "{text}");
        }
        for text in [
            "PWD=/",
            "PATH=/bin",
            "A=https://host/a@b",
            "KEYBOARD=us",
            "GTEST_FILTER=Keys.*",
            "COMPAT=old",
            "NUM_KEYS=5",
            "GIT_AUTHOR_NAME=ubuntu",
            "DESKTOP_SESSION=ubuntu",
        ] {
            assert!(!variable(text).is_secret(), "{text}");
        }
        let public = ["OMP_NUM_THREADS=2", "OMP_TOKEN=x", "MODE=fast"].map(|text| variable(text).is_public());
        assert_eq!(public, [true, false, false]);
    }
}
