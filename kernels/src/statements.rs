//! Writes a graph's roots as C statements.

use crate::cast::cast;
use crate::graph::{Graph, Id, Node, Op, Role, Variable};
use crate::user::{Passing, Routine};
use crate::{Family, Type};
use std::fmt::Write;

/// The writer of one kernel's function bodies.
pub(crate) struct Statements<'a> {
    graph: &'a Graph,
    /// The types whose file of functions the statements call into.
    pub(crate) libraries: Vec<Type>,
}

impl<'a> Statements<'a> {
    pub(crate) fn new(graph: &'a Graph) -> Self {
        Self { graph, libraries: Vec::new() }
    }

    /// A function body that returns `roots` as a state, or nothing if there are none.
    pub(crate) fn state(&mut self, roots: &[Id]) -> String {
        if roots.is_empty() {
            return String::new();
        }
        let fields: Vec<_> = roots.iter().map(|id| format!("v{id}")).collect();
        let (statements, fields) = (self.effects(roots), fields.join(", "));
        format!("{statements}\n    const state_t state = {{{fields}}};\n    return state;")
    }

    /// A function body that returns one value, or nothing if there is none.
    pub(crate) fn value(&mut self, root: Option<Id>) -> String {
        root.map(|id| format!("{}\n    return v{id};", self.effects(&[id]))).unwrap_or_default()
    }

    /// The statements of `roots` and of all that they depend on.
    pub(crate) fn effects(&mut self, roots: &[Id]) -> String {
        let (nodes, needed) = (&self.graph.nodes, self.graph.needed_by(roots));
        let mut text = String::new();
        for (id, node) in nodes.iter().enumerate().filter(|(id, _)| needed[*id]) {
            let _ = writeln!(text, "    {};", self.statement(id, node));
        }
        text.trim_end().into()
    }

    fn statement(&mut self, id: usize, node: &Node) -> String {
        let arg = |n: usize| format!("v{}", node.args[n]);
        let arg_type = |n: usize| self.graph.nodes[node.args[n] as usize].ty;
        // Memory may hold any byte for a `bool`, while values are only ever 0 or 1.
        let loaded = |place: String| if node.ty == Type::Bool { place + " != 0" } else { place };
        let guard = || node.args.get(2).map(|id| format!("if (v{id}) ")).unwrap_or_default();
        let value = match &node.op {
            Op::Store(stream) => return format!("e.a{stream} = {}", arg(0)),
            Op::Scatter(pointer) => {
                return format!("{}p{pointer}[{}] = {}", guard(), arg(0), arg(1));
            }
            Op::ScatterAdd(pointer) => {
                let letter = node.ty.atomic_letter();
                return format!(
                    "{}atom_add_{letter}g(p{pointer} + {}, {})",
                    guard(),
                    arg(0),
                    arg(1)
                );
            }
            Op::Load(stream) => match self.graph.streams[usize::from(*stream)].role {
                Role::Position => format!("e.a{stream}"),
                _ => loaded(format!("e.a{stream}")),
            },
            Op::Gather(pointer) => loaded(format!("p{pointer}[{}]", arg(0))),
            Op::Address(pointer) => {
                let constness =
                    if self.graph.pointers[usize::from(*pointer)].written { "" } else { "const " };
                return format!(
                    "GLOBAL_MEM {constness}{}* const v{id} = p{pointer} + {}",
                    node.ty.c_name(),
                    arg(0)
                );
            }
            Op::Call(routine) => return self.call(id, node, routine),
            Op::Cell(parameter) => format!("{}_{parameter}", arg(0)),
            // Snippets take whole records, so this kernel has none, and its fields are numbered.
            Op::Field(number) => loaded(format!("{}.f{number}", arg(0))),
            Op::Scalar(scalar) => format!("s{scalar}"),
            Op::Variable(variable) => match variable {
                Variable::Left(field) => format!("left.f{field}"),
                Variable::Right(field) => format!("right.f{field}"),
                Variable::Total(field) => format!("total.f{field}"),
                Variable::Previous(field) => format!("previous.f{field}"),
                Variable::HasPrevious => "has_previous".into(),
                Variable::Chunk => "chunk".into(),
            },
            Op::Cast => {
                let from = arg_type(0);
                let halves = [from, node.ty].into_iter().filter(|ty| ty.family() == Family::Half);
                halves.for_each(|ty| self.require(ty));
                cast(&arg(0), from, node.ty)
            }
            Op::Apply(function) => {
                let ty = arg_type(0);
                let text = (function.text(ty.family()))
                    .expect("trait bounds keep each function to the types that it is defined for");
                if text.contains("_$t") {
                    self.require(ty);
                }
                let text = text.replace("$T", ty.c_name()).replace("$U", ty.c_unsigned());
                (0..node.args.len()).fold(text.replace("$t", ty.name()), |text, n| {
                    text.replace(&format!("${n}"), &arg(n))
                })
            }
        };
        format!("const {} v{id} = {value}", node.ty.c_name())
    }

    /// A call, after a copy of each argument that is passed as a cell.
    fn call(&self, id: usize, node: &Node, routine: &Routine) -> String {
        let (mut text, mut arguments) = (String::new(), Vec::new());
        for (number, (parameter, arg)) in routine.parameters.iter().zip(&node.args).enumerate() {
            if parameter.passing == Passing::Cell {
                let _ = write!(text, "{} v{id}_{number} = v{arg};\n    ", parameter.ty.c_name());
                arguments.push(format!("&v{id}_{number}"));
            } else {
                arguments.push(format!("v{arg}"));
            }
        }
        if routine.has_value {
            let _ = write!(text, "const {} v{id} = ", node.ty.c_name());
        }
        format!("{text}{}({})", routine.name, arguments.join(", "))
    }

    fn require(&mut self, ty: Type) {
        if !self.libraries.contains(&ty) {
            self.libraries.push(ty);
        }
    }
}
