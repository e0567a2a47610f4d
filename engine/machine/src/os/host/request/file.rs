//! The values that requests to the host's files and their answers are made of. It knows nothing of descriptors.

/// The machine itself serves these paths and all beneath them, so the host's own never show through.
pub const KERNEL_PATHS: [&str; 11] = [
    "/proc",
    "/sys",
    "/dev/fd",
    "/dev/full",
    "/dev/null",
    "/dev/random",
    "/dev/stderr",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/urandom",
    "/dev/zero",
];
