//! A test case passes only if it held.
