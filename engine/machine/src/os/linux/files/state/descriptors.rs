//! One process's table of descriptors. It does not know what they refer to.

use super::open_files::Key;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::os::linux::files) struct Descriptor {
    pub key: Key,
    pub closes_on_exec: bool,
}

#[derive(Clone, Default, PartialEq)]
pub(in crate::os::linux::files) struct Descriptors {
    by_number: Vec<Option<Descriptor>>,
}

impl Descriptors {
    pub fn get(&self, fd: u32) -> Option<Descriptor> {
        *self.by_number.get(fd as usize)?
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, Descriptor)> {
        (0..).zip(&self.by_number).filter_map(|(fd, descriptor)| Some((fd, (*descriptor)?)))
    }

    pub fn lowest_free(&self, least: u32) -> u32 {
        least + self.by_number.iter().skip(least as usize).take_while(|descriptor| descriptor.is_some()).count() as u32
    }

    /// Sets a descriptor, whose number the caller has limited, and gives what it was before.
    pub fn set(&mut self, fd: u32, descriptor: Descriptor) -> Option<Descriptor> {
        if self.by_number.len() <= fd as usize {
            self.by_number.resize(fd as usize + 1, None);
        }
        self.by_number[fd as usize].replace(descriptor)
    }

    pub fn remove(&mut self, fd: u32) -> Option<Descriptor> {
        self.by_number.get_mut(fd as usize)?.take()
    }

    /// Removes the descriptors that `is_chosen` picks, which may change the others, and gives their open files.
    pub fn remove_where(&mut self, mut is_chosen: impl FnMut(u32, &mut Descriptor) -> bool) -> Vec<Key> {
        let removed =
            (0..).zip(&mut self.by_number).filter_map(|(fd, slot)| slot.take_if(|found| is_chosen(fd, found)));
        removed.map(|descriptor| descriptor.key).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_free_descriptor_is_the_first_gap_from_the_least_on() {
        let mut table = Descriptors::default();
        for fd in [0, 1, 2, 4] {
            table.set(fd, Descriptor { key: Key(fd.into()), closes_on_exec: fd == 1 });
        }
        assert_eq!([0, 4, 9].map(|least| table.lowest_free(least)), [3, 5, 9]);
        assert_eq!(table.remove_where(|_, descriptor| descriptor.closes_on_exec), [Key(1)]);
        assert_eq!((table.lowest_free(0), table.remove(1), table.remove(99)), (1, None, None));
    }
}
