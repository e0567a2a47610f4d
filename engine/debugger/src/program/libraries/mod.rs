//! Tells the toolchain's libraries from the user's code.
//!
//! A shared object is a library as a whole if it has the name of one of the toolchain's, or lies among the system's
//! files. In any other object, code is a library's only on evidence in the ELF: its section, its place in the linker's
//! order, a name that the language or its ABI reserves, or having been compiled together with such functions. All else
//! is the user's. What a folder or one of the user's functions is called counts for nothing.

mod detect;
mod families;
mod operators;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use kscript_symbols::{Object, ObjectId, Symbols};
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use detect::Detector;
pub(crate) use operators::operators;

/// The name of the library that each part of an object's code belongs to. The user's code has no entry.
type Found = RangeMap<u64, &'static str>;

/// The libraries of one program. Each of its objects is examined when it is first asked about.
pub(crate) struct Libraries {
    symbols: Rc<Symbols>,
    sysroot: Option<PathBuf>,
    found: RefCell<FxHashMap<ObjectId, Rc<Found>>>,
}

/// Says whether a file, as the guest names it, is one of the system's.
fn is_system_path(path: &Path, sysroot: Option<&Path>) -> bool {
    let is_cross_folder =
        |name: &std::ffi::OsStr| name.to_str().is_some_and(|it| it.starts_with("riscv") && it.contains("-linux-"));
    ["/lib", "/lib32", "/lib64", "/usr/lib", "/usr/lib32", "/usr/lib64"].iter().any(|folder| path.starts_with(folder))
        || path.strip_prefix("/usr").is_ok_and(|rest| rest.iter().next().is_some_and(is_cross_folder))
        || sysroot.is_some_and(|root| root.parent().is_some() && path.starts_with(root))
}

impl Libraries {
    pub fn new(symbols: Rc<Symbols>, sysroot: Option<PathBuf>) -> Self {
        Self { symbols, sysroot, found: RefCell::default() }
    }

    /// Returns the name of the toolchain's library that an object is, if it is one.
    pub fn toolchain_name(object: &Object) -> Option<&'static str> {
        match object.is_loader() {
            true => Some(families::C_LIBRARY),
            false => families::of_shared_object(object.soname()?),
        }
    }

    /// Returns the name of the library that all of an object is, unless it has code of the user's.
    pub fn name_of(&self, object: &Object) -> Option<&'static str> {
        let is_system = !object.is_executable() && is_system_path(object.path().as_ref(), self.sysroot.as_deref());
        Self::toolchain_name(object).or(is_system.then_some(families::SYSTEM_LIBRARY))
    }

    /// Returns the libraries' code in one object.
    pub fn code_in(&self, object: &Object) -> Rc<Found> {
        let find = || match self.name_of(object) {
            Some(name) => [(object.range(), name)].into_iter().filter(|(code, _)| !code.is_empty()).collect(),
            None => Detector::new(&self.symbols.only(object.id())).detect(),
        };
        self.found.borrow_mut().entry(object.id()).or_insert_with(|| find().into()).clone()
    }

    /// Says whether the C library's start-up code is among the symbols. Without it, that library cannot be found.
    pub fn has_start_up_code(symbols: &Symbols) -> bool {
        symbols.functions().any(detect::is_start_up)
    }

    /// Says whether the code at an address is the user's.
    pub fn is_own(&self, pc: u64) -> bool {
        let object = self.symbols.object_at(pc).unwrap_or(self.symbols.object(ObjectId::EXECUTABLE));
        !self.code_in(object).contains_key(&pc)
    }

    /// Lists each library with its bytes of code, in the order in which they were loaded. kscript's runtime is left
    /// out.
    pub fn sizes(&self) -> Vec<(&'static str, u64)> {
        let mut sizes = Vec::<(&str, u64)>::new();
        let parts_of = |object: &Object| -> Vec<_> {
            match self.name_of(object) {
                Some(name) => self.symbols.only(object.id()).code_sections().map(|(_, code)| (code, name)).collect(),
                None => self.code_in(object).iter().map(|(code, &name)| (code.clone(), name)).collect(),
            }
        };
        for (code, name) in self.symbols.objects().flat_map(parts_of).filter(|(_, name)| *name != families::RUNTIME) {
            match sizes.iter_mut().find(|(known, _)| *known == name) {
                Some((_, size)) => *size += code.end - code.start,
                None => sizes.push((name, code.end - code.start)),
            }
        }
        sizes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_systems_folders_and_the_sysroot_hold_its_libraries() {
        let is_system = |path: &str, sysroot: &str| is_system_path(path.as_ref(), Some(sysroot.as_ref()));
        for path in [
            "/lib/libz.so.1",
            "/usr/lib/riscv64-linux-gnu/libz.so.1",
            "/usr/riscv64-linux-gnu/lib/libz.so",
            "/opt/root/libz.so",
        ] {
            assert!(is_system(path, "/opt/root"), "{path}");
        }
        for path in ["/library/libz.so", "/home/me/lib/libz.so", "/usr/src/zlib/libz.so", "./libz.so"] {
            assert!(!is_system(path, "/opt/root") && !is_system(path, "/"), "{path}");
        }
    }

    #[test]
    fn a_shared_object_is_the_toolchains_only_by_its_whole_name() {
        assert_eq!(families::of_shared_object("libstdc++.so.6"), Some("the C++ library"));
        assert_eq!(families::of_shared_object("libm.so.6"), Some(families::C_LIBRARY));
        assert_eq!(families::of_shared_object("libmath.so.1"), None);
        assert_eq!(families::of_shared_object("libutil.so"), None);
    }
}
