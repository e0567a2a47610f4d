//! Works a slice's data out again, as if some of its instructions lost nothing. Addresses and branches stay as they
//! were.

use super::formula::Operation;
use super::graph::{Node, NodeId, Slice};
use super::number::{Real, Sign, low_bits};

/// What the chosen instructions do with a result that does not fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    /// They keep all of it, as a wider type would.
    Widen,
    /// They give the nearest integer that fits.
    Saturate,
}

/// A result of a chosen instruction that did not fit.
#[derive(Clone, Copy)]
pub struct Loss {
    pub node: NodeId,
    pub exact: Real,
    /// What the instruction made of it.
    pub kept: Real,
    pub width: u8,
}

pub struct Recomputed {
    /// The bits of the root.
    pub bits: u64,
    /// The root's number, if its bits cannot hold that.
    pub exact: Option<Real>,
    /// The first loss of an integer's bits, or else the largest error of rounding.
    pub loss: Option<Loss>,
    /// Counts the results that did not fit.
    pub losses: u64,
}

/// A node's new value.
#[derive(Clone, Copy)]
struct Revised {
    bits: u64,
    /// The number that the bits stand for, if they cannot hold it.
    exact: Option<Real>,
}

struct Evaluation<'a> {
    slice: &'a Slice,
    remedy: Remedy,
    sign: Sign,
    /// This has `None` for each node that is unchanged.
    revised: Vec<Option<Revised>>,
    loss: Option<Loss>,
    losses: u64,
}

/// Recomputes a slice's only root. `is_chosen` has an entry for each site. The result is `None` if a changed value
/// comes to an instruction whose formula is unknown.
pub fn recompute(slice: &Slice, is_chosen: &[bool], remedy: Remedy, sign: Sign) -> Option<Recomputed> {
    let &[root] = &slice.roots[..] else { return None };
    let revised = vec![None; slice.nodes.len()];
    let mut evaluation = Evaluation { slice, remedy, sign, revised, loss: None, losses: 0 };
    for (id, node) in slice.nodes.iter().enumerate().rev().filter(|(_, node)| node.is_data) {
        let is_chosen = node.site.is_some_and(|site| is_chosen[site as usize]);
        let new = evaluation.revise(id as NodeId, node, is_chosen)?;
        evaluation.revised[id] = Some(new).filter(|new| new.bits != node.value || new.exact.is_some());
    }
    let Evaluation { revised, loss, losses, .. } = evaluation;
    let Revised { bits, exact } =
        revised[root as usize].unwrap_or(Revised { bits: slice.node(root).value, exact: None });
    Some(Recomputed { bits, exact, loss, losses })
}

impl Evaluation<'_> {
    fn revise(&mut self, id: NodeId, node: &Node, is_chosen: bool) -> Option<Revised> {
        let (formula, terms) = (&node.formula, self.slice.terms_of(node));
        let revised: Vec<_> = terms.iter().map(|term| self.revised[term.producer? as usize]).collect();
        let unchanged = Revised { bits: node.value, exact: None };
        let is_changed = revised.iter().any(Option::is_some);
        if !is_changed && !is_chosen {
            return Some(unchanged);
        }
        if formula.operation == Operation::Copy {
            let Some((term, Some(new))) = terms.first().zip(revised.first().copied()) else { return Some(unchanged) };
            let extended = term.kind.decode(new.bits, self.sign);
            // A copy passes on what its source could not hold, since a wider variable would be copied whole.
            let number = new.exact.filter(|exact| matches!(exact, Real::Integer(_))).unwrap_or(extended);
            return Some(Revised { bits: formula.result.encode(number), exact: new.exact });
        }
        let numbers = terms.iter().zip(&revised).map(|(term, new)| {
            let exact = new.and_then(|new| new.exact).filter(|it| matches!(it, Real::Float(_)) == term.kind.is_float());
            exact.unwrap_or_else(|| term.kind.decode(new.map_or(term.value, |new| new.bits), self.sign))
        });
        let numbers: Vec<_> = numbers.collect();
        let computed = if is_chosen { formula.compute(&numbers) } else { formula.compute_in_steps(&numbers) };
        let Some(computed) = computed else {
            let has_new_bits =
                terms.iter().zip(&revised).any(|(term, new)| new.is_some_and(|it| it.bits != term.value));
            return (!has_new_bits).then_some(unchanged);
        };
        let (kind, sign) = (formula.result, self.sign);
        let computed = if kind.is_float() { Real::Float(computed.to_f64()) } else { computed };
        let fitted = |saturates| kind.encode(if saturates { kind.saturate(computed, sign) } else { computed });
        let kept = kind.decode(fitted(formula.saturates), sign);
        // An integer result that is narrower than its register is extended, by its sign unless it is known to have
        // none.
        let extended = |bits| match kind.decode(bits, Sign::Signed) {
            Real::Integer(value) => low_bits(value as u64, node.width),
            Real::Float(_) => bits,
        };
        if !is_chosen || kept == computed || computed.to_f64().is_nan() {
            return Some(if is_changed {
                Revised { bits: extended(fitted(formula.saturates)), exact: None }
            } else {
                unchanged
            });
        }
        self.note(Loss { node: id, exact: computed, kept, width: kind.width });
        Some(match self.remedy {
            Remedy::Widen => Revised { bits: extended(fitted(formula.saturates)), exact: Some(computed) },
            Remedy::Saturate => Revised { bits: extended(fitted(true)), exact: None },
        })
    }

    fn note(&mut self, loss: Loss) {
        let error = |loss: &Loss| match loss.exact {
            Real::Integer(_) => f64::INFINITY,
            Real::Float(exact) => (exact - loss.kept.to_f64()).abs(),
        };
        self.losses += 1;
        if self.loss.is_none_or(|earlier| error(&loss) > error(&earlier)) {
            self.loss = Some(loss);
        }
    }
}
