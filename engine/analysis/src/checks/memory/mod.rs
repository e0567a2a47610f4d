//! The checks of where a program's pointers lead. Like all checks, they must not know each other.

mod alignment;
mod bounds;
mod heap;
mod lane_collision;
mod leak;
mod pointer_arguments;
mod variables;

pub(super) use alignment::AlignmentCheck;
pub(super) use bounds::BoundsCheck;
pub(super) use heap::HeapCheck;
pub(super) use lane_collision::LaneCollisionCheck;
pub(super) use leak::LeakCheck;
pub(super) use pointer_arguments::PointerArgumentsCheck;
pub(super) use variables::VariablesCheck;
