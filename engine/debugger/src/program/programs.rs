//! All the programs of a run, and which of them a core is running.
//!
//! There is one [`Program`] for each executable file, however many processes run it. A file that a process maps is only
//! noted at first, and is read when a question needs it. So a run that nobody inspects reads none.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use elsa::FrozenVec;
use kscript_machine::{CoreId, MappedObject, System};

use super::{Program, ProgramId, is_same_object};
use crate::target::Target;

/// A clone shares the programs, and sees those that come later.
#[derive(Clone)]
pub(crate) struct Programs(Rc<Shared>);

struct Shared {
    /// The program that was loaded comes first.
    all: FrozenVec<Box<Program>>,
    /// Each object that has been mapped, after the executable of the process that mapped it.
    noted: RefCell<Vec<[MappedObject; 2]>>,
    /// How many of the noted objects their programs have taken in.
    taken_in: Cell<usize>,
    /// The objects of the process that was last asked about, and its program.
    latest: RefCell<Option<(Arc<[MappedObject]>, ProgramId)>>,
}

impl Programs {
    /// Starts with the program that a target has just been loaded with.
    pub fn new(first: Program, target: &dyn Target) -> Self {
        if let Some(executable) = target.objects_of(CoreId(0)).and_then(|objects| objects.first()) {
            first.identify(executable);
        }
        let all = FrozenVec::from(vec![Box::new(first)]);
        let programs =
            Self(Rc::new(Shared { all, noted: RefCell::default(), taken_in: Cell::new(0), latest: None.into() }));
        programs.note_objects(target, CoreId(0));
        programs
    }

    /// Returns the program that was loaded.
    #[inline]
    pub fn first(&self) -> &Program {
        self.get(ProgramId::FIRST)
    }

    #[inline]
    pub fn get(&self, id: ProgramId) -> &Program {
        &self.0.all[id.index()]
    }

    /// Takes note of the objects that a core's process has mapped. It reads none of them.
    pub fn note_objects(&self, target: &dyn Target, core: CoreId) {
        let Some(objects) = target.objects_of(core) else { return };
        for object in objects.iter() {
            self.note(&objects[0], object);
        }
    }

    /// Takes note of the object with this index, which a core's process has just mapped.
    pub fn note_object(&self, target: &dyn Target, core: CoreId, index: usize) {
        if let Some(objects) = target.objects_of(core).filter(|objects| index < objects.len()) {
            self.note(&objects[0], &objects[index]);
        }
    }

    fn note(&self, executable: &MappedObject, object: &MappedObject) {
        let mut noted = self.0.noted.borrow_mut();
        if !noted.iter().any(|[theirs, known]| is_same_object(known, object) && is_same_object(theirs, executable)) {
            noted.push([executable.clone(), object.clone()]);
        }
    }

    /// Returns a number that grows whenever an executable or a library is first noted.
    pub fn revision(&self) -> usize {
        self.0.noted.borrow().len()
    }

    /// Lists each object that any process has mapped so far, once.
    pub fn mapped_objects(&self) -> Vec<MappedObject> {
        let mut objects = Vec::new();
        for [_, object] in self.0.noted.borrow().iter() {
            if !objects.iter().any(|known| is_same_object(known, object)) {
                objects.push(object.clone());
            }
        }
        objects
    }

    /// Lists the programs so far, each with all the libraries that any of its processes has mapped.
    pub fn all(&self) -> impl Iterator<Item = &Program> {
        let new = self.0.noted.borrow()[self.0.taken_in.replace(self.revision())..].to_vec();
        for [executable, object] in &new {
            self.running(executable).take_in(object);
            self.0.latest.take();
        }
        self.0.all.iter()
    }

    /// Returns the program that a core runs, with the libraries that its process has now. A core that does not exist at
    /// present gives the first program.
    #[inline]
    pub fn of(&self, target: &dyn Target, core: CoreId) -> &Program {
        target.objects_of(core).map_or_else(|| self.first(), |objects| self.with_objects(objects))
    }

    /// Does what [`Self::of`] does, for an observer.
    pub fn in_system(&self, system: &System, core: CoreId) -> &Program {
        self.with_objects(system.objects(core))
    }

    #[inline]
    fn with_objects(&self, objects: &Arc<[MappedObject]>) -> &Program {
        if let Some((latest, id)) = &*self.0.latest.borrow()
            && Arc::ptr_eq(latest, objects)
        {
            return self.get(*id);
        }
        self.turn_to(objects)
    }

    #[cold]
    fn turn_to(&self, objects: &Arc<[MappedObject]>) -> &Program {
        let Some(executable) = objects.first() else { return self.first() };
        let program = self.running(executable);
        for object in objects.iter() {
            if program.take_in(object) {
                self.note(executable, object);
            }
        }
        program.follow_mappings(objects);
        self.0.latest.replace(Some((objects.clone(), program.id())));
        program
    }

    /// Returns the program of an executable, and reads that if it is new.
    fn running(&self, executable: &MappedObject) -> &Program {
        let all = &self.0.all;
        all.iter().find(|program| program.is_of(executable)).unwrap_or_else(|| {
            self.note(executable, executable);
            all.push_get(Box::new(self.first().successor(ProgramId(all.len() as u32), executable)))
        })
    }

    /// Says that the sources which were compiled in the folder `from` are now in `to`.
    pub fn map_sources(&self, from: PathBuf, to: PathBuf) {
        self.first().sources().add_mapping(from, to);
    }

    /// Lists the names of all the programs' source files, sorted.
    pub fn source_files(&self) -> Vec<String> {
        let names: BTreeSet<_> = self.all().flat_map(|program| program.sources().names()).collect();
        names.into_iter().collect()
    }

    /// Lists the toolchain's libraries, each with its bytes of code in the first program that has it.
    pub fn toolchain_libraries(&self) -> Vec<(&'static str, u64)> {
        let mut sizes = Vec::<(&str, u64)>::new();
        for (name, size) in self.all().flat_map(|program| program.libraries().sizes()) {
            if sizes.iter().all(|(known, _)| *known != name) {
                sizes.push((name, size));
            }
        }
        sizes
    }

    /// Returns the program that has a source file. That is `preferred`, unless only another has the file.
    pub fn with_source<'a>(&'a self, preferred: &'a Program, file: &str) -> &'a Program {
        let has_file = |program: &&Program| program.sources().file(file).is_ok();
        Some(preferred).filter(has_file).or_else(|| self.all().find(has_file)).unwrap_or(preferred)
    }
}
