//! The plan of a region, which is all that a back end is told.
//!
//! It says what each instruction does and which run-time tests it still needs, and names no host register or host
//! instruction. Registers are the guest's numbers, with `DISCARD` for a result that goes to `x0`.
//!
//! Translated code counts instructions by *stretches*. A stretch is a part of a block that ends with a branch or with
//! the block. The code takes a whole stretch from its budget at once, and gives back what it did not run if it stops.

mod access;
mod float;
mod formula;
mod handlers;
mod integer;
mod journal;
mod screening;
mod vector;

use kscript_isa::Operand;

pub use access::{Access, Lookup, SAVED_LOOKUPS, SavedLookup, Span, Stream, Transfer};
pub use float::{Comparison, Direction, Float, FloatOperation, FloatSource, Fused, Precision, SignInjection};
pub use formula::{FloatRelation, Formula, IntegerRelation, Pick, Table};
pub use handlers::HandlerCall;
pub use integer::{Integer, IntegerOperation, Second};
pub use journal::{Journal, Note};
pub use screening::{Bits, Footprint, Lookout, Reach, Screen};
pub use vector::{
    Compress, Configure, Elements, ExpectedLength, FloatReduction, IntegerReduction, Lanes, Lanewise, Location, Logic,
    MaskOperation, Masks, Reduction, RequestedLength, Scalar, ScalarRegister, ScalarSource, Spacing, Tail, Vector,
    VectorOperation, VectorTests,
};

use crate::base::Xlen;
use crate::probe::Rules;

/// Blocks that are translated together, in the order of their addresses.
pub struct Region {
    pub xlen: Xlen,
    /// The bytes in one vector register.
    pub vlenb: usize,
    /// The rules of the screen that the code serves, if it serves one.
    pub rules: Option<Rules>,
    pub keeps_journal: bool,
    pub registers: Allocation,
    pub blocks: Vec<Block>,
}

/// The guest registers that stay in host registers throughout a region. The back end gives the first of each list its
/// first host register, and so on.
pub struct Allocation {
    /// Whether this is the allocation that most regions share.
    pub is_common: bool,
    /// Whether the back end must keep its scratch registers for vector code free.
    pub has_vectors: bool,
    pub integers: Vec<Resident>,
    pub floats: Vec<Resident>,
}

/// A guest register that stays in a host register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resident {
    pub register: u8,
    /// Whether the region may change it, so that it must be stored back in the core.
    pub is_written: bool,
}

/// The plan of one block of a region.
pub struct Block {
    pub start: u64,
    pub steps: Vec<Step>,
    /// The address after the block, unless its last instruction always jumps.
    pub falls_through_to: Option<u64>,
    pub fast_loop: Option<FastLoop>,
}

/// A second copy of a block that is a whole scalar loop, for the iterations after the first.
///
/// It repeats none of the first copy's tests, and its streams need no TLB lookups. It runs only for as long as every
/// stream stays in the page that it starts in.
pub struct FastLoop {
    pub streams: Vec<Stream>,
    /// The fewest instructions that one iteration can retire.
    pub shortest_iteration: i32,
    /// The length of the first stretch. The steps do not take that one from the budget.
    pub first_stretch: i32,
    pub steps: Vec<Step>,
}

/// One guest instruction, or several that are translated as one, with its place in the block.
#[derive(Clone)]
pub struct Step {
    pub position: Position,
    pub instruction: Instruction,
    pub screen: Option<Screen>,
}

/// Where a step's first instruction is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub pc: u64,
    /// How many instructions of the block come before it.
    pub index: u8,
    /// How many instructions its stretch has from this one on. The code gives them back if it declines this one.
    pub prepaid: i32,
}

/// What a step does.
#[derive(Clone)]
pub enum Instruction {
    /// Takes the stretch that starts here from the budget, and declines if the budget is too small.
    StartStretch,
    /// Runs instructions that are not translated.
    CallHandlers(HandlerCall),
    /// Stands for a fence, or a jump to the next instruction.
    Nop,
    Integer(Integer),
    Access(Access),
    Float(Float),
    /// Copies a float register's low bytes to an integer register, sign-extended.
    MoveFromFloat {
        rd: u8,
        rs1: u8,
        bytes: usize,
    },
    /// Copies an integer register's low bytes to a float register, NaN-boxed.
    MoveToFloat {
        rd: u8,
        rs1: u8,
        bytes: usize,
    },
    Branch(Branch),
    /// Stands for a branch and the one cheap instruction that it skips. No host could predict many such branches, so
    /// the result is computed anyway, and is kept only if the condition is false.
    Select {
        condition: Condition,
        skipped: Integer,
    },
    Jump(Jump),
    Configure(Configure),
    /// Sets `vxrm`, the rounding mode of fixed-point instructions.
    SetVxrm(u8),
    /// Copies a control register to an integer register.
    ReadControl {
        rd: u8,
        register: ControlRegister,
    },
    Vector(Box<Vector>),
    Journal(Journal),
}

impl Instruction {
    /// The integer register that the instruction may write. A call of handlers has no single one, and gives `None`.
    pub fn integer_result(&self) -> Option<u8> {
        match self {
            Self::Integer(integer) | Self::Select { skipped: integer, .. } => Some(integer.rd),
            Self::Access(access) => match access.transfer {
                Transfer::LoadInteger { rd, .. } => Some(rd),
                Transfer::LoadFloat { .. } | Transfer::StoreInteger { .. } | Transfer::StoreFloat { .. } => None,
            },
            Self::Float(float) => float.writes_integer().then_some(float.rd),
            Self::MoveFromFloat { rd, .. } | Self::ReadControl { rd, .. } => Some(*rd),
            Self::Jump(jump) => Some(jump.rd),
            Self::Configure(configure) => Some(configure.rd),
            Self::Vector(vector) => vector.operation.integer_result(),
            Self::StartStretch
            | Self::CallHandlers(_)
            | Self::Nop
            | Self::Journal(_)
            | Self::MoveToFloat { .. }
            | Self::Branch(_)
            | Self::SetVxrm(_) => None,
        }
    }

    /// Whether the instruction may write this integer register.
    pub fn writes_integer(&self, register: u8) -> bool {
        match self {
            Self::CallHandlers(call) => call.ops().iter().any(|op| op.row.form.rd == Operand::X && op.rd == register),
            _ => self.integer_result() == Some(register),
        }
    }
}

/// The CSRs that are read often, and are plain fields of the core.
#[derive(Clone, Copy)]
pub enum ControlRegister {
    Frm,
    Vl,
}

/// A comparison of two integer registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    pub relation: Relation,
    pub rs1: u8,
    pub rs2: u8,
}

/// How the first register must compare with the second for a branch to be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    GreaterOrEqual,
    LessUnsigned,
    GreaterOrEqualUnsigned,
}

/// A conditional branch. The next step, if there is one, starts a new stretch.
#[derive(Clone, Copy)]
pub struct Branch {
    pub condition: Condition,
    pub target: u64,
    /// Whether this is the last branch of a block with a [`FastLoop`], so that it goes to that copy.
    pub closes_fast_loop: bool,
}

/// A jump, which is the last instruction of its block.
#[derive(Clone, Copy)]
pub struct Jump {
    pub kind: JumpKind,
    pub target: JumpTarget,
    /// The register that gets the address of the next instruction.
    pub rd: u8,
    pub next_pc: u64,
}

/// What a jump does to the stack of calls. It is only a hint for the host's predictor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JumpKind {
    Plain,
    Call,
    Return,
}

/// Where a jump goes: to a known address, or to a register's value plus an offset.
#[derive(Clone, Copy)]
pub enum JumpTarget {
    Direct(u64),
    Indirect { base: u8, offset: i32 },
}
