//! Gives numbers to things that the editor will ask about later, such as frames and variables.

/// A list whose items the editor knows by number. The numbers count from 1, since the protocol uses 0 for none.
pub(crate) struct References<T> {
    items: Vec<T>,
}

impl<T> References<T> {
    pub fn new() -> Self {
        Self { items: Vec::new() }
    }

    /// Adds an item, and returns its number.
    pub fn add(&mut self, item: T) -> usize {
        self.items.push(item);
        self.items.len()
    }

    /// Returns the number of an item, and first adds the item if no equal one is listed.
    pub fn intern(&mut self, item: T) -> usize
    where
        T: PartialEq,
    {
        match self.items.iter().position(|known| *known == item) {
            Some(index) => index + 1,
            None => self.add(item),
        }
    }

    pub fn get(&self, number: u64) -> Option<&T> {
        self.items.get(usize::try_from(number).ok()?.checked_sub(1)?)
    }

    pub fn clear(&mut self) {
        self.items.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_count_from_one() {
        let mut references = References::new();
        assert_eq!([references.add('a'), references.intern('b'), references.intern('a')], [1, 2, 1]);
        assert_eq!([0, 2, 3].map(|number| references.get(number)), [None, Some(&'b'), None]);
    }
}
