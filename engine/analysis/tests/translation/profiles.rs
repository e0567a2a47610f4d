//! Compares the profile that translated code's journals give with that of the interpreter, on the same programs.

use std::rc::Rc;

use kscript_analysis::profile::{Profiler, Programs, Timing};
use kscript_machine::{CoreId, Event, Run, Time, Translate};

use super::programs::{FUNCTION_LENGTH, FUNCTIONS};
use super::{CODE, Trial, skip_instruction};

const TRIALS: u64 = 400;

/// Lists every figure of a run's profile, and gives the share of translated code.
fn profile(trial: &Trial, translate: Translate) -> (Vec<String>, f64) {
    let mut machine = trial.machine(translate);
    let entries = (0..FUNCTIONS).map(|index| CODE + (4 * index * FUNCTION_LENGTH) as u64).collect();
    let timing = Timing { global_latency: 7, weights: [("mul".to_owned(), 3)].into(), ..Timing::default() };
    let programs = Programs::new(vec![entries], Rc::new(|_, _| 0));
    machine.set_observer(Box::new(Profiler::new(&machine, timing, programs, Time(0))));
    trial.launch(&mut machine);
    for &budget in &trial.budgets {
        if let Event::Fault(core, _) = machine.run(Run::until(machine.time().after(8 * budget))) {
            skip_instruction(&mut machine, core);
        }
    }
    let measured = machine.observer::<Profiler>().unwrap().clone().measurements(false);
    let sites = measured.sites.iter().map(|it| format!("{:?}", (it.pc, it.caller, it.counts, it.taken, it.entered)));
    let cores = measured.cores.iter().map(|it| format!("{:?}", (it.counts, it.cycles, it.reach.stack)));
    let tracks = (0..trial.cores).flat_map(|core| measured.timeline.tracks(CoreId(core)));
    let slices = tracks.flat_map(|(_, slices)| slices).map(|slice| format!("{slice:?}"));
    let share = machine.translated_instructions() as f64 / machine.time().0.max(1) as f64;
    (sites.chain(cores).chain(slices).collect(), share)
}

#[test]
fn a_profile_is_the_same_with_translation_on_and_off() {
    let mut translated_share = 0.0;
    for seed in 0..TRIALS {
        let trial = Trial::new(seed);
        let ((expected, _), (actual, share)) = (profile(&trial, Translate::Never), profile(&trial, Translate::Always));
        for index in 0..actual.len().max(expected.len()) {
            assert_eq!(actual.get(index), expected.get(index), "seed {seed}:\n{}", trial.listing());
        }
        translated_share += share / TRIALS as f64;
    }
    assert!(translated_share > 0.5 || cfg!(not(target_arch = "x86_64")), "little ran in translated code");
}
