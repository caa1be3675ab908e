//! Turns a key into source text, by filling in the templates.

use super::prefix::prefix_own_names;
use super::prelude::FOR_SNIPPETS;
use super::records::{declare_numbered, declare_records};
use super::statements::{Statements, math_prefix};
use super::templates::render_built_in;
use crate::ir::{Family, Function, Graph, Node, Op, Prologue, Role, Type};
use crate::plan::key::{Constant, SpaceIndex};
use crate::plan::packing::Spacing;
use crate::plan::{Key, VECTOR_BYTES};
use cluda_hal::FloatMode;
use minijinja::{Value, context};
use std::collections::BTreeMap;

/// What generated names start with in a kernel that has users' text.
const PREFIX: &str = "cluda_";

/// A kernel's source, which follows the [`prelude`](super::prelude()).
pub fn source(key: &Key) -> String {
    let context = context(key);
    let head = render_built_in("kernel.cl", include_str!("kernel.cl"), &context);
    let generated = head + &render_built_in(key.name(), key.template.text, &context);
    match key.graph.prologue() {
        Some(prologue) => with_routines(&generated, &key.graph, prologue),
        None => generated,
    }
}

/// The name of the kernel in its source.
pub fn entry_point(key: &Key) -> String {
    let prefix = if key.graph.prologue().is_some() { PREFIX } else { "" };
    format!("{prefix}{}", key.name())
}

/// Generated text, between the declarations of the routines that it calls and their definitions.
fn with_routines(generated: &str, graph: &Graph, prologue: &Prologue) -> String {
    let mut routines = Vec::new();
    for routine in graph.routines() {
        if !routines.contains(&routine) {
            routines.push(routine);
        }
    }
    let types = routines.iter().flat_map(|routine| routine.types.iter().copied());
    let mut text = format!("{}\n{}", *FOR_SNIPPETS, declare_records(types, &prologue.own_names));
    text.extend(routines.iter().map(|routine| routine.declaration.as_str()));
    text += &prefix_own_names(generated, PREFIX);
    text += &prologue.text;
    text.extend(routines.iter().map(|routine| routine.definition.as_str()));
    text
}

/// The variables that every template has, and the constants of this one.
fn context(key: &Key) -> Value {
    let graph = &key.graph;
    let mut statements = Statements::new(key);
    let bodies =
        graph.roots.iter().map(|(root, nodes)| (root.name, statements.body(root.yields, nodes)));
    let code: BTreeMap<_, _> = bodies.collect();
    let root_types = |root| list(graph.types(root).map(Type::c_name));
    let root_types: BTreeMap<_, _> =
        graph.roots.iter().map(|(root, _)| (root.name, root_types(root))).collect();
    let (operands, indices) = (operands(key), indices(key));
    let index_type = String::from(Type::Index.c_name());
    let typed_indices = indices.iter().map(|name| (index_type.clone(), name.clone()));
    let parameters = Vec::from_iter(operands.iter().cloned().chain(typed_indices));
    let declared =
        |all: &[(String, String)]| list(all.iter().map(|(ty, name)| format!("{ty} {name}")));
    let mut needs = Vec::new();
    if graph.nodes.iter().any(|node| matches!(node.op, Op::ScatterBy(_, Function::Add))) {
        needs.extend(["vocabulary/atomics.h", "blocks/wide_sums.cl"]);
    }
    if graph.draws() > 0 {
        needs.push("vocabulary/random.h");
    }
    // With routines, the records are declared under users' names for their fields.
    let types = graph.nodes.iter().map(|node| node.ty).filter(|_| graph.prologue().is_none());
    context! {
        code,
        types => root_types,
        operands => declared(&operands),
        indices => list(indices.iter().cloned()),
        parameters => declared(&parameters),
        arguments => list(parameters.iter().map(|(_, name)| name.clone())),
        libraries => list(statements.libraries.into_iter().map(|(file, ty)| library(key, file, ty))),
        streams => list((0..graph.streams.len()).map(|index| stream(key, index))),
        needs => list(needs.into_iter()),
        records => declare_numbered(types),
        vector_moves => vector_moves(key),
        state => list(graph.state().map(Type::c_name)),
        slot_words => key.slot_words(),
        outer => list(key.outer()),
        inner => list(key.inner()),
        packet => key.packing.len,
        is_interleaved => key.packing.is_interleaved,
        packet_axis => key.packing.axis,
        anchor => key.packing.anchor.map(|index| format!("a{index}")),
        kernel => key.name(),
        is_for_cpu => key.is_for_cpu,
        group_size => key.group_size,
        draws => graph.draws(),
        most_convolved_axes => graph.nodes.iter().filter_map(Node::convolved_axes).max(),
        index_bits => key.index_bits,
        exact => key.floats == FloatMode::Exact,
        ..fields(&key.constants)
    }
}

fn constant(constant: &Constant) -> Value {
    match constant {
        Constant::Number(number) => (*number).into(),
        Constant::Flag(flag) => (*flag).into(),
        Constant::Text(text) => (*text).into(),
        Constant::Index(prefix, place) => format!("{prefix}{place}").into(),
        Constant::Real(bits) => f64::from_bits(*bits).into(),
        Constant::Numbers(numbers) => list(numbers.iter().copied()),
        Constant::List(items) => list(items.iter().map(self::constant)),
        Constant::Fields(named) => fields(named),
    }
}

fn fields(named: &[(&'static str, Constant)]) -> Value {
    BTreeMap::from_iter(named.iter().map(|(name, value)| (*name, constant(value)))).into()
}

/// The type and name of each parameter before the indices, in the order that [`Graph`] gives.
fn operands(key: &Key) -> Vec<(String, String)> {
    let pointer_to = |ty: Type, is_written: bool| {
        format!("GLOBAL_MEM {}{}*", if is_written { "" } else { "const " }, ty.c_name())
    };
    let mut all = Vec::new();
    for (number, stream) in key.graph.streams.iter().enumerate() {
        if stream.role.is_global() {
            all.push((pointer_to(stream.ty, stream.role == Role::Write), format!("a{number}")));
        }
    }
    for (number, pointer) in key.graph.pointers.iter().enumerate() {
        all.push((pointer_to(pointer.ty, pointer.written), format!("p{number}")));
    }
    if key.has_status {
        all.push((pointer_to(Type::U64, true), "status".into()));
    }
    for (number, ty) in key.graph.scalars.iter().enumerate() {
        all.push((ty.c_name().into(), format!("s{number}")));
    }
    if key.has_status {
        all.push((Type::Index.c_name().into(), "epoch".into()));
    }
    all
}

/// The names of the plan's indices.
fn indices(key: &Key) -> Vec<String> {
    let own = key.index_names.iter().enumerate().map(|(place, &name)| match name.ends_with('_') {
        true => format!("{name}{place}"),
        false => name.into(),
    });
    key.space_indices().into_iter().map(index_name).chain(own).collect()
}

fn index_name(index: SpaceIndex) -> String {
    match index {
        SpaceIndex::Origin { stream } => format!("a{stream}_origin"),
        SpaceIndex::Stride { stream, axis } => format!("a{stream}_stride{axis}"),
        SpaceIndex::Extent { axis } => format!("extent{axis}"),
        SpaceIndex::Magic { axis } => format!("magic{axis}"),
    }
}

fn stream(key: &Key, number: usize) -> Value {
    let stream = key.graph.streams[number];
    let stride = |axis| match key.fixed_stride(number, axis) {
        Some(fixed) => fixed.into(),
        None => index_name(SpaceIndex::Stride { stream: number, axis }),
    };
    context! {
        name => format!("a{number}"),
        type => stream.ty.c_name(),
        suffix => stream.ty.name(),
        size => stream.ty.size(),
        part => (stream.ty.family() == Family::Complex).then(|| stream.ty.real().c_name()),
        role => match stream.role {
            Role::Read => "read",
            Role::Write => "write",
            Role::Position => "position",
            Role::Local => "local",
        },
        spacing => key.packing.spacing[number].name(),
        origin => index_name(SpaceIndex::Origin { stream: number }),
        strides => list((0..key.rank).map(stride)),
        step => match key.packing.axis.map_or("0".into(), stride) {
            own if key.packing.is_interleaved => format!("({own} * row_packets)"),
            own => own,
        },
    }
}

/// The functions of `vectors.cl` that the streams call.
fn vector_moves(key: &Key) -> Value {
    let mut moves = Vec::new();
    for (stream, spacing) in key.graph.streams.iter().zip(&key.packing.spacing) {
        let needed = match spacing {
            _ if !stream.role.is_global() => continue,
            Spacing::Aligned | Spacing::Transposed => (stream.ty, Spacing::Aligned),
            Spacing::Shifted => (stream.ty, Spacing::Shifted),
            _ => continue,
        };
        if !moves.contains(&needed) {
            moves.push(needed);
        }
    }
    list(moves.into_iter().map(|(ty, spacing)| {
        let bytes = key.packing.len * ty.size();
        let vector_bytes = bytes.min(VECTOR_BYTES);
        context! {
            type => ty.c_name(),
            suffix => ty.name(),
            spacing => spacing.name(),
            vector => ["uchar", "ushort", "uint", "uint2", "uint4"][vector_bytes.ilog2() as usize],
            vectors => bytes / vector_bytes,
            words => bytes / 4,
        }
    }))
}

/// What a file of `functions/` needs to know of its type.
fn library(key: &Key, file: &str, ty: Type) -> Value {
    context! {
        file,
        math => math_prefix(key.is_for_cpu, ty),
        type => ty.c_name(),
        suffix => ty.name(),
        unsigned => ty.c_unsigned(),
        real => ty.real().c_name(),
        bits => 8 * ty.size(),
        signed => ty.family() == Family::Signed,
        literal => if ty.needs_fp64() { "" } else { "f" },
    }
}

fn list(items: impl Iterator<Item = impl Into<Value>>) -> Value {
    items.map(Into::into).collect::<Vec<Value>>().into()
}
