//! The findings about the pointers that a call is given: a bad `free`, and a copy that overlaps itself.

use kscript_analysis::{Family, Report};

use super::diagnosis::{Case, Diagnosis, about};
use crate::findings::finding::{Finding, Key};
use crate::findings::scene::{Question, Viewpoints};

/// Returns the names of a family's allocator and of its deallocator.
fn names(family: Family) -> (&'static str, &'static str) {
    match family {
        Family::Malloc => ("malloc", "free"),
        Family::New => ("new", "delete"),
        Family::NewArray => ("new[]", "delete[]"),
        Family::Pool => ("the pool", "the pool"),
    }
}

/// A pointer that is freed or reallocated, but that no allocator has returned.
pub(super) struct NeverAllocated {
    pub address: u64,
    pub freed_by: Family,
}

impl Diagnosis for NeverAllocated {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        Viewpoints { here: about(report, self.address), other: None }
    }

    fn explain(&self, case: &Case) -> Finding {
        let (allocator, _) = names(self.freed_by);
        let fix = match case.report.block {
            _ if self.freed_by == Family::Pool => "give a pool back only the blocks that it has handed out".to_owned(),
            Some(_) => format!("free the pointer that `{allocator}` returned"),
            None => format!("free only what `{allocator}` returned"),
        };
        case.finding(&format!(
            "the freed pointer is not the start of a heap block, but points at {}: {fix}",
            case.subject()
        ))
    }
}

/// A block that is freed by another family than the one that allocated it.
pub(super) struct WrongFamily {
    pub allocated_by: Family,
    pub freed_by: Family,
}

impl Diagnosis for WrongFamily {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        Viewpoints { here: Question::at(report.shown), other: None }
    }

    fn explain(&self, case: &Case) -> Finding {
        let (allocator, right) = names(self.allocated_by);
        let wrong = match self.freed_by {
            Family::Malloc => "`free` or `realloc`".to_owned(),
            family => format!("`{}`", names(family).1),
        };
        case.finding(&format!("a block from `{allocator}` is given to {wrong}: release it with `{right}`"))
    }

    /// The line that allocates and the line that frees disagree, whoever calls them.
    fn keys(&self, case: &Case) -> Vec<Key> {
        let (free, allocation) = (case.path(), case.allocation_path());
        let lines: Vec<_> = free.last().into_iter().chain(allocation.last()).cloned().collect();
        vec![case.key("family", &[&lines])]
    }
}

/// A copy whose source and destination share the byte at `address`.
pub(super) struct Overlap {
    pub address: u64,
    pub is_transfer: bool,
}

impl Diagnosis for Overlap {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        Viewpoints { here: about(report, self.address), other: None }
    }

    fn explain(&self, case: &Case) -> Finding {
        let (what, fix) =
            if self.is_transfer { ("a transfer", "copy through another buffer") } else { ("a copy", "use `memmove`") };
        case.finding(&format!("the source and the destination of {what} overlap at {}: {fix}", case.subject()))
    }
}
