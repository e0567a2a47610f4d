//! Declares every function, method, option and result that scripts have. It must not know a script's language.
//!
//! To add a function, write it in a `functions!` list of the file for its subject. The argument checks, each language's
//! binding, the help, the editor's stubs and the reference all come from that. A new list or table is also named in
//! [`API`].

mod control;
mod data;
mod inspection;
mod records;
mod script;
mod setup;

pub use inspection::profile::profile_json;
pub use records::finding::finding_json;
pub use script::hunts::{Hunts, provide_hunts};
pub use setup::attaching::attach_options;
pub use setup::loading::{kinds_named, load_options};
pub use setup::timing::override_timing;

use crate::declare::{Catalog, Function, Owner, Table};
use crate::value::Class;
use control::{breakpoints, history, running};
use data::{comparison, reports, tensor_files, tensors};
use inspection::{findings, frames, origins, processes, profile, slices, state, values};
use script::{console, environment, hunts, testing};
use setup::{attaching, buffers, hooks, loading, timing};

/// This is the whole script API.
pub static API: Catalog = Catalog { lists, tables: TABLES };

fn lists(owner: Owner) -> &'static [&'static [Function]] {
    match owner {
        Owner::Ks => &[
            loading::FUNCTIONS,
            environment::FUNCTIONS,
            attaching::FUNCTIONS,
            tensors::FUNCTIONS,
            comparison::FUNCTIONS,
            tensor_files::FUNCTIONS,
            hunts::FUNCTIONS,
            testing::FUNCTIONS,
            reports::FUNCTIONS,
            console::FUNCTIONS,
        ],
        Owner::Class(Class::Debugger) => &[
            buffers::DEBUGGER,
            running::DEBUGGER,
            history::DEBUGGER,
            origins::DEBUGGER,
            slices::DEBUGGER,
            hunts::DEBUGGER,
            breakpoints::DEBUGGER,
            frames::DEBUGGER,
            state::DEBUGGER,
            processes::DEBUGGER,
            values::DEBUGGER,
            hooks::DEBUGGER,
            findings::DEBUGGER,
            profile::DEBUGGER,
            console::DEBUGGER,
            attaching::DEBUGGER,
        ],
        Owner::Class(Class::Tensor) => &[tensors::TENSOR, tensor_files::TENSOR],
        Owner::Class(Class::Buffer) => &[buffers::BUFFER, origins::BUFFER],
        Owner::Class(Class::Breakpoint) => &[breakpoints::BREAKPOINT],
        Owner::Class(Class::Frame) => &[frames::FRAME],
        Owner::Class(Class::Value) => &[values::VALUE],
        Owner::Class(Class::Step) => &[origins::STEP],
        Owner::Class(Class::Slice) => &[slices::SLICE],
        Owner::Class(Class::Hook) => &[hooks::HOOK],
    }
}

const TABLES: &[Table] = &[
    loading::LoadOptions::TABLE,
    loading::GroupOptions::TABLE,
    loading::RegionOptions::TABLE,
    timing::TimingOptions::TABLE,
    attaching::AttachOptions::TABLE,
    buffers::PlacementOptions::TABLE,
    running::LaunchOptions::TABLE,
    running::StepOptions::TABLE,
    breakpoints::BreakOptions::TABLE,
    breakpoints::WatchOptions::TABLE,
    hooks::PortOptions::TABLE,
    comparison::CompareOptions::TABLE,
    tensor_files::FileOptions::TABLE,
    tensor_files::RandomOptions::TABLE,
    reports::JsonOptions::TABLE,
    values::FormatOptions::TABLE,
    console::CommandOptions::TABLE,
    findings::FindingOptions::TABLE,
    origins::DifferenceOptions::TABLE,
    slices::RecomputeOptions::TABLE,
    slices::DepartureOptions::TABLE,
    slices::ChangeOptions::TABLE,
    slices::TrialOptions::TABLE,
    running::LaunchRecord::TABLE,
    records::stop::StopRecord::TABLE,
    records::stop::AccessRecord::TABLE,
    records::finding::FindingRecord::TABLE,
    records::finding::CallerRecord::TABLE,
    records::finding::ExcerptRecord::TABLE,
    findings::LibraryRecord::TABLE,
    origins::DifferenceRecord::TABLE,
    records::slice::SiteRecord::TABLE,
    records::slice::InputRecord::TABLE,
    records::slice::RecomputedRecord::TABLE,
    records::slice::LossRecord::TABLE,
    records::slice::DepartureRecord::TABLE,
    records::slice::TrialRecord::TABLE,
    state::CoreRecord::TABLE,
    state::TransferRecord::TABLE,
    processes::ProcessRecord::TABLE,
    processes::SharedLibraryRecord::TABLE,
    breakpoints::SiteRecord::TABLE,
    frames::InstructionRecord::TABLE,
    values::TargetRecord::TABLE,
    comparison::ComparisonRecord::TABLE,
    profile::ProfileRecord::TABLE,
    profile::CountsRecord::TABLE,
    profile::BottleneckRecord::TABLE,
    profile::PipesRecord::TABLE,
    profile::WaitsRecord::TABLE,
    profile::LaunchRecord::TABLE,
    profile::CoreRecord::TABLE,
    profile::FunctionRecord::TABLE,
    profile::LineRecord::TABLE,
    profile::InstructionRecord::TABLE,
    profile::StackRecord::TABLE,
    profile::RangeRecord::TABLE,
    profile::RangeCoreRecord::TABLE,
];

/// Names every function, method and field, as in `ks.load`, `dbg:resume` and `tensor.shape`.
pub fn function_names() -> Vec<String> {
    let names_of = |owner: Owner| API.members(owner).map(move |function| owner.prefix(function) + function.name);
    Owner::all().flat_map(names_of).collect()
}

/// Names the fields of one of the reference's tables, such as "load options".
pub fn option_names(table: &str) -> impl Iterator<Item = &'static str> {
    TABLES.iter().filter(move |known| known.name == table).flat_map(|table| table.fields).map(|field| field.name)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::context::Context;
    use crate::declare::help;
    use crate::value::json::from_json;

    /// Calls a function of `ks` with no interpreter, and gives its result or its error's message.
    fn call(name: &str, arguments: &[Json]) -> Result<Json, String> {
        let context = Context::default();
        let mut arguments: Vec<_> = arguments.iter().cloned().map(from_json).collect();
        let result = API.member(Owner::Ks, name).and_then(|function| API.call(function, &context, &mut arguments));
        result.and_then(|value| API.to_json(&context, value)).map_err(|error| error.to_string())
    }

    #[test]
    fn a_function_runs_without_a_language() {
        let expected = json!({ "dtype": "u8", "shape": [2], "count": 2, "values": [7, 7] });
        assert_eq!(call("tensor", &[json!("u8"), json!(2), json!(7)]), Ok(expected));
    }

    #[test]
    fn a_wrong_call_names_what_is_wrong() {
        let error = |name, arguments: &[Json]| call(name, arguments).unwrap_err();
        assert_eq!(error("lod", &[]), "`ks` has no `lod`; did you mean `load`?");
        assert_eq!(error("here", &[]), "`here(path)` is missing its argument `path`");
        assert_eq!(error("args", &[json!(1)]), "`args()` takes no arguments, but got 1");
        assert_eq!(
            error("json", &[json!(1), json!({ "prety": true })]),
            "the argument `options` of `json`: there is no option `prety`; did you mean `pretty`?"
        );
    }

    #[test]
    fn help_finds_a_method_by_each_languages_spelling() {
        for topic in ["dbg:seek", "dbg.seek", "seek()"] {
            assert!(help::explain(&API, &[], topic).unwrap().starts_with("dbg:seek(time: integer) -> stop\n"));
        }
        assert!(help::explain(&API, &[], "debugger").unwrap().contains("\n  dbg:seek  "));
        assert!(help::apropos(&API, &[], "REVERSE_finish")[0].starts_with("  dbg:reverse_finish  "));
    }

    #[test]
    fn every_entry_of_the_manual_is_a_sentence() {
        let functions = Owner::all().flat_map(|owner| API.members(owner)).map(|function| function.doc);
        let fields = TABLES.iter().flat_map(|table| table.fields).map(|field| field.doc);
        for doc in functions.chain(fields).chain(TABLES.iter().map(|table| table.doc)).map(str::trim) {
            assert!(doc.starts_with(char::is_uppercase) && doc.ends_with('.'), "{doc}");
        }
    }
}
