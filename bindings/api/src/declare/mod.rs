//! The forms in which the API is declared, and the console's help that is made from a declaration.
//!
//! One declaration gives both the code that runs and its entry in the manual. This module must not know which
//! functions the API has: they reach it as a [`Catalog`].

mod catalog;
pub(crate) mod help;
mod macros;
mod table;

pub use catalog::{Catalog, Function, Owner};
pub(crate) use macros::{functions, item, options, record};
pub use table::{Item, Table};
pub(crate) use table::{OptionValues, unraw};
