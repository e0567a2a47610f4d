//! The table of processes: who is whose parent, what state each is in, and the record of all that there have been.
//!
//! It keeps records only. It knows no core, and sends no signal.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::rc::Rc;
use std::sync::Arc;

use super::actions::Actions;
use super::siginfo::Pending;
use crate::base::{CoreId, FIRST_PID, Owner, ProcessId, Time};
use crate::os::host::{Ending, Fate, Origin, ProcessRecord};
use crate::os::limits::Limits;

/// The id of the process outside the machine that is the first one's parent, and that adopts orphans.
pub const INIT_PID: u32 = 1;
/// The group and the session that the first process starts in. Their leader is outside the machine.
pub const FIRST_GROUP: u32 = FIRST_PID - 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Running,
    Stopped,
    /// The process has ended, and its parent has not waited for it yet.
    Zombie(Ending),
}

/// A change in a child's state that `wait` can report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Report {
    Ended(Ending),
    /// The signal with this number has stopped the child.
    Stopped(u8),
    Continued,
}

/// One process. It lasts from its `fork`, through any `execve`, until its parent has waited for it.
#[derive(Clone, PartialEq)]
pub struct Process {
    pub owner: Owner,
    parent: u32,
    pub group: u32,
    pub session: u32,
    life: Life,
    /// The change that the parent has not been told of yet.
    pub report: Option<Report>,
    /// The signal that the parent gets when the process ends, or 0.
    pub exit_signal: u8,
    /// The signal that the process gets when its parent ends, or 0.
    pub parent_death_signal: u8,
    /// The core that waits in `vfork` until the process ends or calls `execve`.
    pub vfork_parent: Option<CoreId>,
    pub actions: Rc<Actions>,
    /// The signals that any of its threads may take.
    pub pending: Pending,
    pub limits: Rc<Limits>,
    /// The instructions of its threads that have ended.
    pub ended_work: u64,
    /// The instructions of the children that it has waited for, and of theirs.
    pub children_work: u64,
    /// How many calls of `fork` and `execve` have led from the first program to this one.
    pub generation: u32,
    pub has_executed: bool,
    /// Whether it adopts the orphans among its descendants.
    pub is_subreaper: bool,
    pub is_dumpable: bool,
    pub personality: u32,
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.owner.pid
    }

    pub fn parent(&self) -> u32 {
        self.parent
    }

    pub fn life(&self) -> Life {
        self.life
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.life, Life::Zombie(_))
    }

    /// Stops a running process, or lets a stopped one go on.
    pub fn set_stopped(&mut self, is_stopped: bool) {
        debug_assert!(self.is_live());
        self.life = if is_stopped { Life::Stopped } else { Life::Running };
    }

    /// Makes a process with all that a child of this one inherits.
    pub fn child(&self, owner: Owner) -> Self {
        Self {
            owner,
            parent: self.pid(),
            life: Life::Running,
            report: None,
            parent_death_signal: 0,
            vfork_parent: None,
            pending: Pending::default(),
            ended_work: 0,
            children_work: 0,
            generation: self.generation + 1,
            has_executed: false,
            is_subreaper: false,
            ..self.clone()
        }
    }
}

/// The processes, by their ids. The first one stays in the table when it has ended, since a later launch revives it.
#[derive(Clone, PartialEq)]
pub struct Processes {
    by_pid: BTreeMap<u32, Process>,
    /// Each process, after its parent.
    families: BTreeSet<(u32, u32)>,
    /// The processes that have not ended.
    live: BTreeSet<u32>,
    /// The record of each [`ProcessId`].
    records: Vec<Rc<ProcessRecord>>,
}

impl Processes {
    pub fn new(actions: Actions, limits: Limits, path: Arc<[u8]>) -> Self {
        let first = Process {
            owner: Owner::FIRST,
            parent: INIT_PID,
            group: FIRST_GROUP,
            session: FIRST_GROUP,
            life: Life::Running,
            report: None,
            exit_signal: 0,
            parent_death_signal: 0,
            vfork_parent: None,
            actions: actions.into(),
            pending: Pending::default(),
            limits: limits.into(),
            ended_work: 0,
            children_work: 0,
            generation: 0,
            has_executed: false,
            is_subreaper: false,
            is_dumpable: true,
            personality: 0,
        };
        let record = ProcessRecord {
            id: ProcessId(0),
            pid: FIRST_PID,
            parent: None,
            origin: Origin::Launch,
            started: Time(0),
            maker: None,
            first_core: CoreId(0),
            path,
            fate: None,
        };
        let mut table = Self {
            by_pid: BTreeMap::new(),
            families: BTreeSet::new(),
            live: BTreeSet::new(),
            records: vec![record.into()],
        };
        table.add(first);
        table
    }

    /// Finds a process that a call can name. That may be a zombie.
    pub fn find(&self, pid: u32) -> Option<&Process> {
        self.by_pid.get(&pid).filter(|process| process.is_live() || process.parent != INIT_PID)
    }

    /// Lists the processes that a call can name, in the order of their ids.
    pub fn all(&self) -> impl Iterator<Item = &Process> {
        self.by_pid.keys().filter_map(|&pid| self.find(pid))
    }

    /// Lists the processes that have not ended.
    pub fn live(&self) -> impl ExactSizeIterator<Item = &Process> {
        self.live.iter().map(|&pid| &self[pid])
    }

    pub fn children(&self, parent: u32) -> impl Iterator<Item = &Process> {
        self.families.range((parent, 0)..=(parent, u32::MAX)).map(|&(_, pid)| &self[pid])
    }

    /// Says whether no member of a group has a parent in another group of its session, which could make it go on.
    pub fn is_orphaned(&self, group: u32) -> bool {
        let has_keeper = |member: &Process| match self.find(member.parent) {
            Some(parent) => parent.group != group && parent.session == member.session,
            None => member.pid() == FIRST_PID && member.session == FIRST_GROUP,
        };
        !self.live().filter(|process| process.group == group).any(has_keeper)
    }

    pub fn add(&mut self, process: Process) {
        self.families.insert((process.parent, process.pid()));
        self.live.insert(process.pid());
        self.by_pid.insert(process.pid(), process);
    }

    pub fn set_parent(&mut self, pid: u32, parent: u32) {
        let old = std::mem::replace(&mut self[pid].parent, parent);
        self.families.remove(&(old, pid));
        self.families.insert((parent, pid));
    }

    /// Makes a process a zombie.
    pub fn end(&mut self, pid: u32, ending: Ending) {
        self.live.remove(&pid);
        let process = &mut self[pid];
        process.life = Life::Zombie(ending);
        process.report = Some(Report::Ended(ending));
        process.pending = Pending::default();
        let id = process.owner.process;
        self.set_fate(id, Some(Fate::Ended(ending)));
    }

    /// Takes a zombie out of the table, unless it is the first process.
    pub fn reap(&mut self, pid: u32) {
        if pid != FIRST_PID
            && let Some(process) = self.by_pid.remove(&pid)
        {
            self.families.remove(&(process.parent, pid));
        }
    }

    /// Makes the first process run its first program again, for a new launch.
    pub fn revive_first(&mut self) {
        self.live.insert(FIRST_PID);
        let first = &mut self[FIRST_PID];
        first.owner = Owner::FIRST;
        first.life = Life::Running;
        first.report = None;
        first.generation = 0;
        self.set_fate(ProcessId(0), None);
    }

    pub fn records(&self) -> &[Rc<ProcessRecord>] {
        &self.records
    }

    /// Gives the id that the next record must have.
    pub fn next_id(&self) -> ProcessId {
        ProcessId(self.records.len() as u32)
    }

    pub fn add_record(&mut self, record: ProcessRecord) {
        debug_assert_eq!(record.id, self.next_id());
        self.records.push(record.into());
    }

    pub fn set_fate(&mut self, id: ProcessId, fate: Option<Fate>) {
        Rc::make_mut(&mut self.records[id.0 as usize]).fate = fate;
    }
}

impl Index<u32> for Processes {
    type Output = Process;

    fn index(&self, pid: u32) -> &Process {
        &self.by_pid[&pid]
    }
}

impl IndexMut<u32> for Processes {
    fn index_mut(&mut self, pid: u32) -> &mut Process {
        self.by_pid.get_mut(&pid).expect("the process is in the table")
    }
}
