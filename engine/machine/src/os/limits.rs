//! A process's resource limits, and the machine's own limits that they start from. Each part enforces its own.

pub(crate) const RLIMIT_CPU: usize = 0;
pub(crate) const RLIMIT_FSIZE: usize = 1;
pub(crate) const RLIMIT_DATA: usize = 2;
pub(crate) const RLIMIT_STACK: usize = 3;
const RLIMIT_CORE: usize = 4;
pub(crate) const RLIMIT_NPROC: usize = 6;
pub(crate) const RLIMIT_NOFILE: usize = 7;
pub(crate) const RLIMIT_AS: usize = 9;
pub(crate) const RLIMIT_SIGPENDING: usize = 11;
const RLIMIT_NICE: usize = 13;
const RLIMIT_RTPRIO: usize = 14;
pub(crate) const RESOURCES: usize = 16;
pub(crate) const RLIM_INFINITY: u64 = u64::MAX;

/// The most real-time signals that may wait for one process, and the most POSIX timers that it may have.
const MAX_PENDING_SIGNALS: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Limit {
    /// The limit that is enforced.
    pub soft: u64,
    /// The most that the soft limit may be raised to.
    pub hard: u64,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Limits {
    by_resource: [Limit; RESOURCES],
}

impl Limits {
    /// Gives the first process's limits. C libraries size their threads' stacks by the limit on the stack.
    pub fn new(stack_size: u64, open_files: u64) -> Self {
        let by_resource = std::array::from_fn(|resource| {
            let (soft, hard) = match resource {
                RLIMIT_STACK => (stack_size, RLIM_INFINITY),
                RLIMIT_CORE => (0, RLIM_INFINITY),
                RLIMIT_NOFILE => (open_files, open_files),
                RLIMIT_SIGPENDING => (MAX_PENDING_SIGNALS, MAX_PENDING_SIGNALS),
                RLIMIT_NICE | RLIMIT_RTPRIO => (0, 0),
                _ => (RLIM_INFINITY, RLIM_INFINITY),
            };
            Limit { soft, hard }
        });
        Self { by_resource }
    }

    pub fn get(&self, resource: usize) -> Limit {
        self.by_resource[resource]
    }

    pub fn set(&mut self, resource: usize, limit: Limit) {
        self.by_resource[resource] = limit;
    }

    pub fn hard_cpu_seconds(&self) -> u64 {
        self.get(RLIMIT_CPU).hard
    }
}
