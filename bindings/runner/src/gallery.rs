//! Bounds the pictures that a run keeps. It chooses in the cases' order, so the workers have no say.

use std::collections::HashMap;
use std::path::PathBuf;

use kscript_script::testing::Case;
use serde_json::Value as Json;

/// Comparisons, whose three pictures take at most 200 kB.
const MAX_IN_RUN: usize = 64;
/// So that one failing sweep leaves room for the other tests.
const MAX_IN_TEST: usize = 8;

#[derive(Default)]
pub(crate) struct Gallery {
    in_run: usize,
    in_test: HashMap<(PathBuf, String), usize>,
}

impl Gallery {
    /// A comparison for which there is no room keeps only its numbers.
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
