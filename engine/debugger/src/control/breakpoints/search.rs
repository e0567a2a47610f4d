//! Looks for a named place in each executable and library as it comes, and says why one has not been found.
//!
//! It finds addresses, and sets nothing in the target.

use kscript_machine::Address;
use kscript_symbols::{ObjectId, Scope};

use super::breakpoint::{CodeSite, Holder};
use super::condition;
use crate::error::{Error, Result};
use crate::history::Timeline;
use crate::program::{Location, Program, Programs};

/// How far the search for one breakpoint's place has got.
#[derive(Default)]
pub(super) struct Search {
    /// How many objects of each program have been searched, by the program's index.
    searched: Vec<usize>,
    /// Why an object that has the name or the file got no site, if there was such an object.
    refusal: Option<String>,
}

/// What some objects have of a place.
#[derive(Default)]
pub(super) struct Found {
    pub sites: Vec<CodeSite>,
    /// The resolvers of the indirect functions that have the name.
    pub resolvers: Vec<(Address, Holder)>,
    /// The copies of the place in which the condition does not compile, each with its address as it is shown.
    pub failures: Vec<(String, Error)>,
}

fn first_line(error: &Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

impl Found {
    /// Adds one copy of a place, if the condition compiles there.
    pub fn add(&mut self, program: &Program, holder: Holder, scope: Scope, condition: Option<&str>) {
        // An address that starts several inlined copies is still hit only once.
        self.sites.pop_if(|last| (last.holder, last.scope.pc) == (Some(holder), scope.pc));
        match condition.map(|text| condition::compile_in(program, scope, text)).transpose() {
            Ok(condition) => self.sites.push(CodeSite { holder: Some(holder), scope, condition }),
            Err(error) => self.failures.push((program.code_name(Address(scope.pc)), error)),
        }
    }

    /// Warns of the copies that are left out, and of sources that no longer match the libraries that have the others.
    pub fn warn(&self, timeline: &mut Timeline) -> Result<()> {
        for (copy, error) in &self.failures {
            timeline.warn(&format!("the copy at {copy} is left out: {}", first_line(error)))?;
        }
        let programs = timeline.stacks().programs();
        for Holder { program, object } in self.sites.iter().filter_map(|site| site.holder) {
            let warnings = object.map_or_else(Vec::new, |object| programs.get(program).warnings_of_changes(object));
            warnings.iter().try_for_each(|warning| timeline.warn(warning))?;
        }
        Ok(())
    }
}

/// Says whether an error in finding a place may yet be mended by a library. One that is about a line is final if its
/// file was compiled on its own, but a header's line may have code only in another object.
pub(super) fn may_come_later(program: &Program, error: &Error) -> bool {
    match error {
        Error::Symbols(kscript_symbols::Error::Unknown { .. }) => true,
        Error::Symbols(kscript_symbols::Error::NoCode { file, .. }) => {
            let Ok(file) = program.symbols().source_file(file) else { return true };
            program.symbols().compiled_units().iter().all(|unit| unit.path != file.path)
        }
        _ => false,
    }
}

impl Search {
    /// Searches the objects that have come since the last call.
    pub fn go_on(&mut self, programs: &Programs, place: &str, condition: Option<&str>) -> Found {
        let mut found = Found::default();
        for program in programs.all() {
            let index = program.id().index();
            self.searched.resize(self.searched.len().max(index + 1), 0);
            for object in program.symbols().objects().skip(self.searched[index]) {
                self.search_object(program, object.id(), place, condition, &mut found);
                self.searched[index] += 1;
            }
        }
        if let Some((_, error)) = found.failures.first() {
            self.refusal = Some(first_line(error));
        }
        found
    }

    fn search_object(
        &mut self,
        program: &Program,
        id: ObjectId,
        place: &str,
        condition: Option<&str>,
        found: &mut Found,
    ) {
        let symbols = program.symbols().only(id);
        let holder = Holder { program: program.id(), object: Some(id) };
        found.resolvers.extend(Location::resolvers(place, &symbols).into_iter().map(|at| (Address(at), holder)));
        match Location::find(place, &symbols, program.sources()) {
            Ok(Location::Sites(scopes)) => {
                for scope in scopes {
                    found.add(program, holder, scope, condition);
                }
            }
            Ok(Location::Expression(_)) | Err(Error::Symbols(kscript_symbols::Error::Unknown { .. })) => {}
            Err(error) => self.refusal = Some(first_line(&error)),
        }
    }

    /// Says why the place has no site. `program` is the one in which to look for a similar name.
    pub fn why_pending(&self, program: &Program, place: &str) -> String {
        if let Some(refusal) = &self.refusal {
            return refusal.clone();
        }
        match Location::find(place, program.symbols(), program.sources()) {
            Err(error) if Location::resolvers(place, program.symbols()).is_empty() => first_line(&error),
            _ => format!("`{place}` is an indirect function, and the program has not chosen its implementation"),
        }
    }
}
