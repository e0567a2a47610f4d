//! Describes a deadlock or an endless loop: which cores wait where, and for what. The description needs no checker, since a stop has it
//! too.

use kscript_analysis::{Kind, Kinds, Spin};
use kscript_machine::{Address, CoreId, Status};

use crate::error::Result;
use crate::findings::finding::{Finding, Key};
use crate::findings::scene::spot_of;
use crate::history::Timeline;
use crate::stack::Stacks;
use crate::target::Target;
use crate::values::{Values, what_is_at};

const PREFIX: &str = "deadlock: ";

/// What one or more cores are doing.
#[derive(PartialEq)]
struct Activity {
    status: Status,
    location: String,
    /// The variable that they spin on or wait on, as a message names it.
    variable: Option<String>,
    /// Whether they are only parked or waiting for a thread to end, and so are unlikely to be the cause.
    is_bystander: bool,
    is_endless_loop: bool,
}

fn spin_of(target: &dyn Target, core: CoreId) -> Option<Spin> {
    target.observing()?.checker()?.spin_of(core).filter(|_| target.status(core) == Status::Ready)
}

impl Activity {
    fn of(values: &mut Values, core: CoreId) -> Result<Self> {
        let status = values.target().status(core);
        let location = values.stacks().place(core)?.map_or_else(String::new, |place| place.location());
        let spin = spin_of(values.target_ref(), core);
        let is_endless_loop = spin.is_some_and(Spin::is_endless_loop);
        let (variable, is_bystander) = match status {
            Status::Ready if is_endless_loop => (None, false),
            Status::Ready => match spin.and_then(|spin| spin.polled).map(Address) {
                Some(polled) => {
                    let name = what_is_at(values, core, polled, None).text.unwrap_or(polled.to_string());
                    (Some(format!("`{name}`")), false)
                }
                None => (None, true),
            },
            Status::AtFutex(futex) => match what_is_at(values, core, futex, None).name {
                Some(name) => (Some(format!("`{name}`")), false),
                None => (Some(format!("the futex {futex}")), true),
            },
            Status::Blocked => (None, true),
            _ => (None, false),
        };
        Ok(Self { status, location, variable, is_bystander, is_endless_loop })
    }

    fn describe(&self, cores: &[CoreId]) -> String {
        let (who, location) = (list(cores), &self.location);
        let (waits, spins, has) = if cores.len() == 1 { ("waits", "spins", "has") } else { ("wait", "spin", "have") };
        let on = self.variable.as_ref().map_or_else(String::new, |variable| format!(" on {variable}"));
        match self.status {
            Status::AtBarrier => format!("{who} {waits} for the barrier at {location}"),
            Status::AtFlag(flag) => format!("{who} {waits} for flag {flag} at {location}"),
            Status::AtFutex(_) => format!("{who} {waits}{on} at {location}"),
            Status::Blocked => format!("{who} {waits} for a file or another process at {location}"),
            Status::AwaitsSignal => format!("{who} {waits} for a signal at {location}"),
            Status::Stopped => format!("{who} {has} been stopped by a signal at {location}"),
            Status::Ready if self.is_endless_loop => format!("{who} {has} entered an endless loop around {location}"),
            Status::Ready => format!("{who} {spins}{on} at {location}"),
            _ => format!("{who} {has} finished"),
        }
    }
}

/// Writes some cores, which are sorted, as "core 3" or "cores 0-2, 5".
fn list(cores: &[CoreId]) -> String {
    let runs = cores.chunk_by(|a, b| a.0 + 1 == b.0).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!("{} {}", if cores.len() == 1 { "core" } else { "cores" }, runs.collect::<Vec<_>>().join(", "))
}

/// Returns the core to show a deadlock on, and one line that says what every core is doing.
pub(crate) fn describe_deadlock(values: &mut Values) -> Result<(CoreId, String)> {
    let mut groups: Vec<(Activity, Vec<CoreId>)> = Vec::new();
    for core in values.target().cores() {
        if values.target().status(core) == Status::Idle {
            continue;
        }
        let activity = Activity::of(values, core)?;
        match groups.iter_mut().find(|(known, _)| *known == activity) {
            Some((_, cores)) => cores.push(core),
            None => groups.push((activity, vec![core])),
        }
    }
    groups.sort_by_key(|(activity, _)| {
        (activity.status == Status::Done, activity.is_bystander, !activity.is_endless_loop)
    });
    let shown = groups.first().map_or(values.focus(), |(_, cores)| cores[0]);
    let clauses: Vec<_> = groups.iter().map(|(activity, cores)| activity.describe(cores)).collect();
    Ok((shown, format!("{PREFIX}{}", clauses.join("; "))))
}

/// Makes the finding for the core and the line that [`describe_deadlock`] gave, if its kind is wanted. An endless loop
/// counts as a deadlock unless its own kind is wanted.
pub(crate) fn finding(
    timeline: &mut Timeline,
    core: CoreId,
    description: &str,
    wanted: Kinds,
) -> Result<Option<Finding>> {
    match spin_of(timeline.target_ref(), core).filter(|spin| spin.is_endless_loop() && wanted.has(Kind::EndlessLoop)) {
        Some(spin) => of_endless_loop(timeline, core, spin).map(Some),
        None => wanted.has(Kind::Deadlock).then(|| of_deadlock(timeline.stacks(), core, description)).transpose(),
    }
}

fn of_endless_loop(timeline: &mut Timeline, core: CoreId, spin: Spin) -> Result<Finding> {
    let place = timeline.excursion(|timeline| {
        timeline.go_to_time(spin.loops_at)?;
        spot_of(timeline.stacks(), core)
    })?;
    let message = "this loop can never end, since it comes back to the same registers and memory: check that its step \
        is not 0, and that its counter can reach its bound";
    Ok(Finding::new(Kind::EndlessLoop, message, &place, None).with_keys(vec![Key::of_place(Kind::EndlessLoop, &place)]))
}

fn of_deadlock(stacks: &mut Stacks, core: CoreId, description: &str) -> Result<Finding> {
    let place = spot_of(stacks, core)?;
    let mut elsewhere = None;
    for other in stacks.target().cores() {
        if elsewhere.is_none() && stacks.target().is_active(other) {
            elsewhere = Some(spot_of(stacks, other)?).filter(|spot| spot.location() != place.location());
        }
    }
    let fix = match stacks.target().status(core) {
        Status::AtBarrier => "every core of the launch must reach each barrier",
        Status::AtFlag(_) => "each `ks_wait` needs its own `ks_signal`",
        _ => "no core is left that could end the wait",
    };
    let message = format!("{}; {fix}", description.trim_start_matches(PREFIX));
    let other = elsewhere.as_ref().map(|spot| ("another core's place", spot));
    Ok(Finding::new(Kind::Deadlock, &message, &place, other).with_keys(vec![Key::of_place(Kind::Deadlock, &place)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_cores_are_listed_as_a_range() {
        assert_eq!(list(&[CoreId(3)]), "core 3");
        assert_eq!(list(&[0, 1, 2, 5].map(CoreId)), "cores 0-2, 5");
    }
}
