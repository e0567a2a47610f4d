//! Every function, method, option and result that scripts have.

mod attaching;
mod breakpoints;
mod buffers;
mod console;
mod findings;
mod frames;
mod history;
mod hooks;
mod loading;
mod looking;
mod profiling;
mod reports;
mod running;
mod tensor_files;
mod tensors;
mod testing;
mod timing;
mod values;

pub(crate) use findings::finding_json;
use kscript_debugger::profile::{Profile, Timing};
use kscript_debugger::suggestion;
pub(crate) use profiling::COUNTED;

use crate::convert::{FromValue, IntoValue};
use crate::declare::{Function, Table};
use crate::error::{Error, usage};
use crate::object::Class;

/// The functions of `ks`, or the methods and fields of a class, in the order of the reference.
pub(crate) fn members(class: Option<Class>) -> impl Iterator<Item = &'static Function> + Clone {
    let lists: &[&[Function]] = match class {
        None => &[
            loading::FUNCTIONS,
            attaching::FUNCTIONS,
            tensors::FUNCTIONS,
            tensor_files::FUNCTIONS,
            history::FUNCTIONS,
            testing::FUNCTIONS,
            reports::FUNCTIONS,
            console::FUNCTIONS,
        ],
        Some(Class::Debugger) => &[
            buffers::DEBUGGER,
            running::DEBUGGER,
            history::DEBUGGER,
            breakpoints::DEBUGGER,
            frames::DEBUGGER,
            looking::DEBUGGER,
            values::DEBUGGER,
            hooks::DEBUGGER,
            findings::DEBUGGER,
            profiling::DEBUGGER,
            console::DEBUGGER,
            attaching::DEBUGGER,
        ],
        Some(Class::Tensor) => &[tensors::TENSOR, tensor_files::TENSOR],
        Some(Class::Buffer) => &[buffers::BUFFER, history::BUFFER],
        Some(Class::Breakpoint) => &[breakpoints::BREAKPOINT],
        Some(Class::Frame) => &[frames::FRAME],
        Some(Class::Value) => &[values::VALUE],
        Some(Class::Step) => &[history::STEP],
        Some(Class::Hook) => &[hooks::HOOK],
    };
    lists.iter().copied().flatten()
}

pub(crate) const TABLES: &[Table] = &[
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
    tensors::CompareOptions::TABLE,
    tensor_files::FileOptions::TABLE,
    tensor_files::RandomOptions::TABLE,
    reports::JsonOptions::TABLE,
    values::FormatOptions::TABLE,
    console::CommandOptions::TABLE,
    findings::FindingOptions::TABLE,
    history::DifferenceOptions::TABLE,
    running::LaunchRecord::TABLE,
    running::StopRecord::TABLE,
    running::AccessRecord::TABLE,
    findings::FindingRecord::TABLE,
    findings::CallerRecord::TABLE,
    findings::ExcerptRecord::TABLE,
    findings::LibraryRecord::TABLE,
    history::DifferenceRecord::TABLE,
    looking::CoreRecord::TABLE,
    looking::TransferRecord::TABLE,
    breakpoints::SiteRecord::TABLE,
    frames::InstructionRecord::TABLE,
    values::TargetRecord::TABLE,
    tensors::ComparisonRecord::TABLE,
    profiling::ProfileRecord::TABLE,
    profiling::CountsRecord::TABLE,
    profiling::BottleneckRecord::TABLE,
    profiling::PipesRecord::TABLE,
    profiling::WaitsRecord::TABLE,
    profiling::LaunchRecord::TABLE,
    profiling::CoreRecord::TABLE,
    profiling::FunctionRecord::TABLE,
    profiling::LineRecord::TABLE,
    profiling::InstructionRecord::TABLE,
    profiling::StackRecord::TABLE,
    profiling::RangeRecord::TABLE,
    profiling::RangeCoreRecord::TABLE,
];

/// The error for a name that is none of the members.
pub(crate) fn unknown<T>(class: Option<Class>, name: &str) -> Result<T, Error> {
    let hint = match class {
        Some(Class::Tensor | Class::Buffer) if name.parse::<f64>().is_ok() => {
            ": read an element with the tensor's `get`".to_owned()
        }
        _ => suggestion(name, members(class).map(Function::name)),
    };
    match class {
        Some(class) => usage!("a {} has no `{name}`{hint}", class.name()),
        None => usage!("`ks` has no `{name}`{hint}"),
    }
}

/// Those of `ks.load`, as an editor gives them.
pub fn load_options(json: serde_json::Value) -> std::result::Result<kscript_debugger::Options, crate::Ending> {
    Ok(loading::LoadOptions::from_value(reports::value(json))?.try_into()?)
}

/// And those of `ks.attach`.
pub fn attach_options(json: serde_json::Value) -> std::result::Result<kscript_debugger::AttachOptions, crate::Ending> {
    Ok(attaching::AttachOptions::from_value(reports::value(json))?.try_into()?)
}

/// The model with the parameters that a command line gives.
pub fn timing_over(timing: Timing, json: serde_json::Value) -> Result<Timing, String> {
    let options = timing::TimingOptions::from_value(reports::value(json));
    options.and_then(|options| options.over(timing)).map_err(|error| error.to_string())
}

pub(crate) fn profile_json(profile: &Profile) -> Result<serde_json::Value, Error> {
    reports::json(&crate::host::Host::default(), profiling::record(profile).into_value())
}

/// The fields of one of the reference's tables of options.
pub fn option_names(table: &str) -> impl Iterator<Item = &'static str> {
    TABLES
        .iter()
        .filter(move |known| known.name == table)
        .flat_map(|table| table.fields)
        .map(|field| crate::declare::plain(field.name))
}
