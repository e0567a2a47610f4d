//! Holds the tests that a script has declared, and expands their matrices into cases. It must not know a debugger.

use std::path::Path;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Map, Value as Json};

use super::case::{Case, label};
use crate::error::Result;
use crate::usage;
use crate::value::{Callback, Fields, Value};

/// One test's matrix may have this many combinations.
const MAX_CASES: usize = 100_000;

/// Holds one parameter of a matrix.
pub(crate) struct Axis {
    pub name: Rc<str>,
    /// Each value is here twice: as the reports give it, and as the test's function gets it.
    pub choices: Vec<(Json, Value)>,
}

struct Test {
    name: String,
    axes: Vec<Axis>,
    function: Rc<dyn Callback>,
    /// Puts back the variables that the function captured, as they were when the test was declared.
    restore_captures: Box<dyn Fn()>,
}

impl Test {
    fn case_count(&self) -> usize {
        self.axes.iter().fold(1, |count, axis| count.saturating_mul(axis.choices.len()))
    }

    /// Gives one combination as a case, with the table that the test's function gets. The last axis changes fastest.
    fn case(&self, file: &Path, combination: usize) -> (Case, Value) {
        let mut parameters = Map::new();
        let mut table = Fields::new();
        let mut stride = self.case_count();
        for Axis { name, choices } in &self.axes {
            stride /= choices.len();
            let (json, value) = &choices[combination / stride % choices.len()];
            parameters.insert(name.to_string(), json.clone());
            table.push((name.clone(), value.clone()));
        }
        (Case { combination, ..Case::new(file.to_owned(), &self.name, parameters) }, Value::Table(table))
    }
}

/// Lists a script's tests in the order in which it declared them.
#[derive(Default)]
pub(super) struct DeclaredTests {
    tests: Vec<Test>,
    indices: FxHashMap<String, usize>,
}

impl DeclaredTests {
    /// Adds a test, unless its name is taken or its matrix would give no case, two of one name or too many.
    pub fn add(&mut self, name: String, axes: Vec<Axis>, function: Rc<dyn Callback>) -> Result<()> {
        if name.trim().is_empty() || self.indices.contains_key(&name) {
            return usage!("each test of a script needs a name of its own, and `{name}` is empty or already used");
        }
        for Axis { name, choices } in &axes {
            let labels: FxHashSet<_> = choices.iter().map(|(json, _)| label(json)).collect();
            if choices.is_empty() || labels.len() < choices.len() {
                return usage!("`{name}` in the matrix needs at least one value, and may not repeat a value");
            }
        }
        function.keep_alive();
        let test = Test { name, axes, restore_captures: function.save_captures(), function };
        if test.case_count() > MAX_CASES {
            return usage!("the matrix has more than {MAX_CASES} combinations");
        }
        self.indices.insert(test.name.clone(), self.tests.len());
        self.tests.push(test);
        Ok(())
    }

    /// Lists the cases of all the tests. `file` is the script that declared them.
    pub fn cases(&self, file: &Path) -> Vec<Case> {
        let mut cases = Vec::new();
        for test in &self.tests {
            cases.extend((0..test.case_count()).map(|combination| test.case(file, combination).0));
        }
        cases
    }

    /// Readies a case that an earlier run of the script listed, and gives its function and its argument.
    pub fn prepare(&self, case: &Case) -> Result<(Rc<dyn Callback>, Value)> {
        if let Some(test) = self.indices.get(&case.test).map(|&index| &self.tests[index]) {
            let (declared, argument) = test.case(&case.file, case.combination);
            (test.restore_captures)();
            if declared.name == case.name {
                return Ok((test.function.clone(), argument));
            }
        }
        usage!("the script does not declare the same cases each time that it runs")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Identity;

    impl Callback for Identity {
        fn call(&self, argument: Value) -> Result<Value> {
            Ok(argument)
        }
    }

    fn declare(axes: &[(&str, &[&str])]) -> Result<DeclaredTests> {
        let choice = |&text: &&str| (text.into(), Value::Text(text.into()));
        let axes =
            axes.iter().map(|&(name, values)| Axis { name: name.into(), choices: values.iter().map(choice).collect() });
        let mut tests = DeclaredTests::default();
        tests.add("t".into(), axes.collect(), Rc::new(Identity))?;
        Ok(tests)
    }

    #[test]
    fn the_last_axis_changes_fastest() {
        let cases = declare(&[("a", &["1", "2"]), ("b", &["x", "y", "z"])]).unwrap().cases("t.lua".as_ref());
        let names: Vec<_> = cases.iter().map(|case| &case.name).collect();
        assert_eq!(names, ["t[a=1,b=x]", "t[a=1,b=y]", "t[a=1,b=z]", "t[a=2,b=x]", "t[a=2,b=y]", "t[a=2,b=z]"]);
    }

    #[test]
    fn an_empty_axis_and_a_repeated_value_are_refused() {
        assert!(declare(&[("a", &[])]).is_err());
        assert!(declare(&[("a", &["1", "1"])]).is_err());
    }

    #[test]
    fn a_case_is_refused_if_the_script_now_declares_another() {
        let listed = declare(&[("a", &["1", "2"])]).unwrap().cases("t.lua".as_ref());
        let changed = declare(&[("a", &["1", "3"])]).unwrap();
        assert!(changed.prepare(&listed[0]).is_ok());
        assert!(changed.prepare(&listed[1]).is_err());
    }
}
