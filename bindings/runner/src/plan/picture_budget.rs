//! Bounds the pictures that a run of tests keeps. It is asked in the cases' order, so the workers' timing has no say.

use std::collections::HashMap;
use std::path::PathBuf;

use kscript_api::testing::Case;
use serde_json::Value as Json;

/// A run keeps the pictures of this many comparisons. The three pictures of one take at most 200 kB.
const MAX_IN_RUN: usize = 64;
/// One test keeps the pictures of this many comparisons, so that a failing matrix leaves room for the other tests.
const MAX_IN_TEST: usize = 8;

/// Counts the comparisons whose pictures have been kept.
#[derive(Default)]
pub(super) struct PictureBudget {
    in_run: usize,
    /// The key is a test's script and its name.
    in_test: HashMap<(PathBuf, String), usize>,
}

impl PictureBudget {
    /// Counts a case's comparisons. One for which there is no room loses its pictures, and keeps only its numbers.
    pub fn admit(&mut self, case: &Case, comparisons: &mut [Json]) {
        for comparison in comparisons.iter_mut().filter_map(Json::as_object_mut) {
            let in_test = self.in_test.entry((case.file.clone(), case.test.clone())).or_default();
            if self.in_run < MAX_IN_RUN && *in_test < MAX_IN_TEST {
                self.in_run += 1;
                *in_test += 1;
            } else {
                comparison.remove("pictures");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_test_has_its_own_share_until_the_run_is_full() {
        let mut budget = PictureBudget::default();
        let kept = (0..9).map(|test| {
            let mut comparisons = vec![serde_json::json!({ "pictures": {} }); 10];
            budget.admit(&Case::new("t.lua".into(), &test.to_string(), Default::default()), &mut comparisons);
            comparisons.iter().filter(|comparison| comparison.get("pictures").is_some()).count()
        });
        assert!(kept.eq([8, 8, 8, 8, 8, 8, 8, 8, 0]));
    }
}
