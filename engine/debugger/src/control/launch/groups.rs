//! The named groups into which a device's cores are divided, such as scalar cores and vector cores. They never change.

use std::ops::Range;
use std::rc::Rc;

use kscript_machine::{CoreId, Status};
use kscript_text::suggestion;

use crate::error::{Result, refuse};
use crate::stack::{Frame, Stacks};
use crate::target::Process;

/// A core, as it is now.
pub struct Core {
    pub id: CoreId,
    /// The name of its group.
    pub group: Rc<str>,
    pub status: Status,
    /// Only a core of a Linux program has a process.
    pub process: Option<Process>,
    /// A core that is idle or done has no place.
    pub place: Option<Frame>,
}

/// The name and the cores of each group, in the order of the cores.
pub(crate) struct Groups(Vec<(Rc<str>, Range<u32>)>);

impl Groups {
    /// Makes groups of these sizes. `names` has a name for each, or is empty.
    pub fn new(sizes: impl IntoIterator<Item = u32>, names: &[String]) -> Result<Self> {
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            return refuse!("two groups in `cores` have the type `{name}`");
        }
        let mut groups = Self(Vec::new());
        for (index, size) in sizes.into_iter().enumerate() {
            let first = groups.all_cores().end;
            let name = names.get(index).map_or("default", String::as_str);
            groups.0.push((name.into(), first..first.saturating_add(size)));
        }
        Ok(groups)
    }

    /// Returns the cores that the device was made with. Any further core is a thread that the program started.
    pub(super) fn all_cores(&self) -> Range<u32> {
        0..self.0.last().map_or(0, |(_, cores)| cores.end)
    }

    pub(super) fn cores_of(&self, name: &str) -> Result<Range<u32>> {
        if let Some((_, cores)) = self.0.iter().find(|(known, _)| **known == *name) {
            return Ok(cores.clone());
        }
        let names: Vec<_> = self.0.iter().map(|(known, _)| &**known).collect();
        refuse!("no core has the type `{name}`, only `{}`{}", names.join("`, `"), suggestion(name, &names))
    }

    fn name_of(&self, core: CoreId) -> Rc<str> {
        self.0
            .iter()
            .find(|(_, cores)| cores.contains(&core.0))
            .map_or_else(|| "thread".into(), |(name, _)| name.clone())
    }

    /// Describes every core, with the program's threads and processes.
    pub fn describe_cores(&self, stacks: &mut Stacks) -> Result<Vec<Core>> {
        let mut cores = Vec::new();
        for id in stacks.target().cores() {
            cores.push(Core {
                id,
                group: if stacks.target().birth_of(id).is_some_and(|it| it.first_core == id) {
                    "process".into()
                } else {
                    self.name_of(id)
                },
                status: stacks.target().status(id),
                process: stacks.target().process_of(id),
                place: stacks.place(id)?,
            });
        }
        Ok(cores)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_follow_each_other_and_threads_follow_them() {
        let groups = Groups::new([2, 3], &["scalar".into(), "vector".into()]).unwrap();
        assert_eq!(groups.cores_of("vector").unwrap(), 2..5);
        assert_eq!([1, 2, 5].map(|core| groups.name_of(CoreId(core)).to_string()), ["scalar", "vector", "thread"]);
        assert!(Groups::new([1, 1], &["a".into(), "a".into()]).is_err());
    }
}
