//! Chooses the order in which einsum contracts its operands, two at a time.
//!
//! Contracting two tensors costs `multiplications + STORE_COST × elements of the result`. For a few operands, dynamic
//! programming over their subsets finds the cheapest order. More are first cut down to a few greedily.

use super::subscripts::Label;

/// The most operands whose cheapest order is searched for, which takes 3^n steps.
const MOST_SEARCHED: usize = 8;
/// About how many multiplications a device does while it stores an element and loads it again.
const STORE_COST: f64 = 64.0;

/// A set of labels, with a bit for each.
pub(super) type Labels = u128;

pub(super) fn set_of(labels: &[Label]) -> Labels {
    labels.iter().fold(0, |set, label| set | 1 << label)
}

/// A binary tree of contractions.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Order {
    /// The operand that has this number.
    Operand(usize),
    /// The contraction of two tensors, which sums along every axis that `kept` lacks.
    Contraction { of: Box<[Order; 2]>, kept: Labels },
}

/// An operand, or the result of contracting several.
#[derive(Clone)]
struct Tensor {
    order: Order,
    labels: Labels,
    /// The cost of all the contractions that make it.
    cost: f64,
}

struct Search<'a> {
    /// The length of each label's axis.
    extents: &'a [usize],
    result: Labels,
}

/// A cheap order for one or more operands, given their labels, the result's, and the length of each label's axis.
pub(super) fn cheap_order(operands: &[Labels], result: Labels, extents: &[usize]) -> Order {
    let search = Search { extents, result };
    let tensor = |(number, &labels)| Tensor { order: Order::Operand(number), labels, cost: 0.0 };
    let mut tensors = Vec::from_iter(operands.iter().enumerate().map(tensor));
    while tensors.len() > MOST_SEARCHED {
        search.contract_cheapest_pair(&mut tensors);
    }
    search.cheapest_tree(&tensors).order
}

impl Search<'_> {
    fn elements(&self, labels: Labels) -> f64 {
        let chosen = self.extents.iter().enumerate().filter(|(label, _)| labels >> label & 1 == 1);
        chosen.map(|(_, &extent)| extent as f64).product()
    }

    /// The labels that the result has, or any of the tensors whose numbers `is_left` accepts.
    fn still_needed(&self, tensors: &[Tensor], is_left: impl Fn(usize) -> bool) -> Labels {
        let left = tensors.iter().enumerate().filter(|&(number, _)| is_left(number));
        left.fold(self.result, |needed, (_, tensor)| needed | tensor.labels)
    }

    fn step_cost(&self, a: &Tensor, b: &Tensor, needed: Labels) -> f64 {
        let all = a.labels | b.labels;
        self.elements(all) + STORE_COST * self.elements(all & needed)
    }

    fn contracted(&self, a: &Tensor, b: &Tensor, needed: Labels) -> Tensor {
        let kept = (a.labels | b.labels) & needed;
        Tensor {
            order: Order::Contraction { of: Box::new([a.order.clone(), b.order.clone()]), kept },
            labels: kept,
            cost: a.cost + b.cost + self.step_cost(a, b, needed),
        }
    }

    fn contract_cheapest_pair(&self, tensors: &mut Vec<Tensor>) {
        let needed = |a, b| self.still_needed(tensors, |other| other != a && other != b);
        let pairs = (0..tensors.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let priced =
            pairs.map(|(a, b)| (self.step_cost(&tensors[a], &tensors[b], needed(a, b)), a, b));
        let (_, a, b) = priced.min_by(|x, y| x.0.total_cmp(&y.0)).expect("there are two tensors");
        tensors[a] = self.contracted(&tensors[a], &tensors[b], needed(a, b));
        tensors.remove(b);
    }

    fn cheapest_tree(&self, tensors: &[Tensor]) -> Tensor {
        // A subset has a bit for each tensor. `best[subset - 1]` is the cheapest contraction of that subset.
        let mut best = Vec::<Tensor>::new();
        for subset in 1..1usize << tensors.len() {
            if subset.is_power_of_two() {
                best.push(tensors[subset.ilog2() as usize].clone());
                continue;
            }
            let needed = self.still_needed(tensors, |number| subset >> number & 1 == 0);
            // The first part of a split never has the subset's last tensor, so each split is tried once.
            let parts = (1..1 << subset.ilog2()).filter(|part| part & subset == *part);
            let splits = parts.map(|part| (&best[part - 1], &best[subset - part - 1]));
            let priced =
                splits.map(|(a, b)| (a.cost + b.cost + self.step_cost(a, b, needed), a, b));
            let (_, a, b) = priced.min_by(|x, y| x.0.total_cmp(&y.0)).expect("it has two tensors");
            best.push(self.contracted(a, b, needed));
        }
        best.pop().expect("there is an operand")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bracketed(order: &Order) -> String {
        match order {
            Order::Operand(number) => number.to_string(),
            Order::Contraction { of, .. } => {
                format!("({} {})", bracketed(&of[0]), bracketed(&of[1]))
            }
        }
    }

    /// The order for a chain of matrices, each of which has the rows and columns of two neighbouring sides.
    fn chain(sides: &[usize]) -> String {
        let matrices = Vec::from_iter((1..sides.len()).map(|side| set_of(&[side - 1, side])));
        bracketed(&cheap_order(&matrices, set_of(&[0, sides.len() - 1]), sides))
    }

    #[test]
    fn a_chain_is_multiplied_from_its_thin_end() {
        assert_eq!(chain(&[1000, 1000, 1000, 2]), "(0 (1 2))");
        assert_eq!(chain(&[2, 1000, 1000, 1000]), "((0 1) 2)");
        assert_eq!(chain(&[1000, 1000, 2, 1000, 1000]), "((0 1) (2 3))");
    }

    #[test]
    fn a_chain_too_long_to_search_is_multiplied_from_its_thin_end_too() {
        let sides = [&[500; 10][..], &[1]].concat();
        assert_eq!(chain(&sides), "(0 (1 (2 (3 (4 (5 (6 (7 (8 9)))))))))");
    }
}
