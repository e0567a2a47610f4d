//! Each bug gives one finding.
