//! Linux programs as test suites build and run them. Their sources are in `tests/fixtures/linux`.

mod exec;
mod extensions;
mod files;
mod loading;
mod memcheck;
mod processes;
mod shared_objects;
mod symbols;
