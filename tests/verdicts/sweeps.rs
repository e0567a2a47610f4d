//! What `kscript check` sweeps, what it leaves alone on the host, and the reports that it writes.
