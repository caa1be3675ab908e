//! Index-set splitting for a CPU: cuts a run into pieces within which its gathers are plain loads.
//!
//! A shift, a pad or a tiling gathers at a position that has been clamped, wrapped or reflected. That is a piecewise
//! linear function, for which a compiler emits slow vector gathers. But within a piece the index is the position plus a
//! constant, its *displacement*, and the gather is a plain load.
//!
//! Each displacement is monotonic along a run as long as the displacements that it depends on stay the same. So if all
//! of them are the same at two points, they are at every point between. `pieces.cl` can therefore find a piece's end by
//! binary search, and the output with constant displacements reads exactly what the original output does.

use crate::ir::{
    Function, Graph, Id, Ids, Node, OUTPUT, Op, Role, Root, StateVariable, Type, Yield,
};

/// A point's displacements.
static DISPLACEMENTS: Root = Root { name: "displacements", yields: Yield::State };
/// The output, for a point whose displacements are those of [`PIECE`].
static PIECE_OUTPUT: Root = Root { name: "piece_output", yields: Yield::Effects };
/// The offsets of the gathers that a compiler may make masked loads of, which need prefetching.
static MASKED_OFFSETS: Root = Root { name: "masked_offsets", yields: Yield::State };
static PIECE: StateVariable = StateVariable { name: "piece" };

/// More would cut runs into too many pieces.
const MOST_DISPLACEMENTS: usize = 32;
/// Points outside the pieces are not vectorised. That loses little only if no function takes more instructions than this.
const COSTLIEST_FUNCTION: usize = 6;

/// How a value changes along a run.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Uniform,
    /// It is an index that is linear within a piece.
    Linear,
    Other,
}

/// What is known of a graph's nodes along a run.
struct Analysis {
    /// How each node changes.
    changes: Vec<Change>,
    /// The nodes whose value is their first argument plus a monotonic displacement.
    piecewise: Vec<Id>,
}

/// Adds the roots for pieces to a graph, if they are worth having. `strides` has each stream's stride along a run.
///
/// It returns the number of the pointer for each of the [`MASKED_OFFSETS`].
pub(super) fn add_roots(graph: &mut Graph, strides: &[i64]) -> Vec<usize> {
    let is_costly = |node: &Node| match node.op {
        Op::Apply(function) if node.ty != Type::Index => {
            function.cost(graph.nodes[node.args[0] as usize].ty.family()) > COSTLIEST_FUNCTION
        }
        Op::Call(_) => true,
        _ => false,
    };
    let Analysis { changes, piecewise } = analyse(graph, strides);
    let is_suitable = graph.gathers() > 0 && !graph.nodes.iter().any(is_costly);
    if !is_suitable || !(1..=MOST_DISPLACEMENTS).contains(&piecewise.len()) {
        return Vec::new();
    }
    let selects = graph.nodes.iter().filter(|node| node.op == Op::Apply(Function::Select));
    let masked = selects.flat_map(|select| &select.args[1..]).filter_map(|&id| {
        let Node { op: Op::Gather(pointer), args, .. } = &graph.nodes[id as usize] else {
            return None;
        };
        (changes[args[0] as usize] == Change::Linear).then_some((usize::from(*pointer), args[0]))
    });
    let (masked_pointers, masked_offsets) = masked.unzip();

    // Copy the output's nodes, with each piecewise function `f(x)` replaced by `x + displacement`.
    let original = graph.nodes.clone();
    let mut push = |op, ty, args: &[Id]| {
        graph.nodes.push(Node { op, ty, args: args.into() });
        graph.nodes.len() as Id - 1
    };
    let (mut displacements, mut copies) = (Ids::new(), Vec::<Id>::new());
    for (id, Node { op, ty, args }) in (0..).zip(original) {
        let copied = Ids::from_iter(args.iter().map(|&arg| copies[arg as usize]));
        copies.push(if piecewise.contains(&id) {
            let constant = push(Op::StateField(&PIECE, displacements.len() as u8), ty, &[]);
            displacements.push(push(Op::Apply(Function::Sub), ty, &[id, args[0]]));
            push(Op::Apply(Function::Add), ty, &[copied[0], constant])
        } else if copied == args {
            id
        } else {
            push(op, ty, &copied)
        });
    }
    let output = graph.root(&OUTPUT).iter().map(|&id| copies[id as usize]).collect();
    graph.roots.extend([
        (&DISPLACEMENTS, displacements),
        (&PIECE_OUTPUT, output),
        (&MASKED_OFFSETS, masked_offsets),
    ]);
    masked_pointers
}

fn analyse(graph: &Graph, strides: &[i64]) -> Analysis {
    use Change::{Linear, Other, Uniform};
    use Function::{Add, ClampIndex, Minimum, Modulo, Mul, Sub, WrapOnce};
    let (mut changes, mut piecewise) = (Vec::<Change>::new(), Vec::new());
    for (id, node) in (0..).zip(&graph.nodes) {
        let args = Vec::from_iter(node.args.iter().map(|&arg| changes[arg as usize]));
        changes.push(match (&node.op, &args[..]) {
            (&Op::Load(stream), _) if graph.streams[usize::from(stream)].role == Role::Position => {
                if strides[usize::from(stream)] == 0 {
                    Uniform
                } else {
                    Linear
                }
            }
            // This remainder is uniform, but its division would keep a compiler from vectorising the loop.
            (Op::Apply(Modulo), [Uniform, Uniform]) if node.ty == Type::Index => {
                piecewise.push(id);
                Uniform
            }
            (Op::Scalar(_), _) => Uniform,
            (Op::Apply(_) | Op::Cast, _) if args.iter().all(|&arg| arg == Uniform) => Uniform,
            _ if node.ty != Type::Index || args.contains(&Other) => Other,
            (Op::Cast | Op::Apply(Add | Sub), _) => Linear,
            (Op::Apply(Mul), [Uniform, _] | [_, Uniform]) => Linear,
            (Op::Apply(ClampIndex | WrapOnce | Modulo), [Linear, Uniform])
            | (Op::Apply(Minimum), [Linear, _]) => {
                piecewise.push(id);
                Linear
            }
            _ => Other,
        });
    }
    Analysis { changes, piecewise }
}
