//! Turns a key into source text, by filling in the templates.

use crate::access::Access;
use crate::graph::{Op, Role};
use crate::plan::{Form, Slot};
use crate::record::declare_numbered;
use crate::statements::Statements;
use crate::target::VECTOR_BYTES;
use crate::user::{VOCABULARY, declare_records};
use crate::{Family, Key, Type, scan, segments};
use cluda_hal::FloatMode;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use std::sync::LazyLock;

macro_rules! templates {
    ($($name:literal)*) => {
        fn template(name: &str) -> Option<&'static str> {
            match name {
                $($name => Some(include_str!(concat!("../templates/", $name))),)*
                _ => None,
            }
        }
    };
}

templates! {
    "kernel.cl" "operands.cl" "run.cl" "columns.cl" "status.cl" "look_back.cl" "wide_sums.cl"
    "elementwise.cl" "transpose.cl" "reduce_rows.cl" "reduce_columns.cl" "scan_tiles.cl" "scan_sweep.cl"
    "scan_serial.cl" "bins.cl" "tiles.cl" "compact.cl" "radix_count.cl" "radix_serial.cl" "radix_tiles.cl" "segments.cl"
    "vocabulary/atomics.h" "vocabulary/random.h"
    "functions/integer.cl" "functions/float.cl" "functions/half.cl" "functions/complex.cl"
}

/// An engine for `${name}` and `% for` lines, whose other delimiters do not occur in C.
pub(crate) fn environment() -> Environment<'static> {
    let syntax = SyntaxConfig::builder()
        .variable_delimiters("${", "}")
        .block_delimiters("<%%", "%%>")
        .comment_delimiters("<%#", "#%>")
        .line_statement_prefix("%")
        .keep_trailing_newline(true)
        .build()
        .expect("the delimiters are distinct");
    let mut environment = Environment::new();
    environment.set_syntax(syntax);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment
}

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = environment();
    environment.set_loader(|name| Ok(template(name).map(String::from)));
    environment
});

impl Key {
    /// The kernel's source, which follows the [`prelude`](crate::prelude).
    pub fn source(&self) -> String {
        let graph = &self.graph;
        let mut statements = Statements::new(graph);
        let code = context! {
            input => statements.state(&graph.input),
            combine => statements.state(&graph.combine),
            carry => statements.state(&graph.carry),
            output => statements.effects(&graph.output),
            digit => statements.value(graph.lookups.digit),
            base => statements.value(graph.lookups.base),
            table => statements.value(graph.lookups.table),
        };
        let (types, names): (Vec<_>, Vec<_>) = self.parameters().into_iter().unzip();
        let parameters = types.iter().zip(&names).map(|(ty, name)| format!("{ty} {name}"));
        let routine_types = graph.routines().flat_map(|routine| routine.types.iter().copied());
        let types_named = graph.nodes.iter().map(|node| node.ty).chain(routine_types);
        let adds_atomically = graph.nodes.iter().any(|node| matches!(node.op, Op::ScatterAdd(_)));
        let needs = [("atomics", adds_atomically), ("random", graph.draws() > 0)];
        let context = context! {
            name => self.name(),
            code,
            parameters => list(parameters),
            arguments => list(names.iter().cloned()),
            libraries => list(statements.libraries.into_iter().map(library)),
            streams => list((0..graph.streams.len()).map(|index| self.stream(index))),
            needs => list(needs.into_iter().filter(|need| need.1).map(|need| need.0)),
            vocabulary => VOCABULARY,
            records => match graph.routines().next() {
                Some(_) => declare_records(types_named),
                None => declare_numbered(types_named),
            },
            routines => self.routines(),
            runs => self.runs(),
            state => list(graph.state().map(Type::c_name)),
            slot_words => scan::slot_words(graph),
            outer => list(self.outer()),
            inner => list(self.inner()),
            packet => self.packing.len,
            packet_axis => self.packing.axis,
            anchor => self.packing.anchor.map(|index| format!("a{index}")),
            group_size => self.group_size,
            index_bits => self.index_bits,
            exact => self.floats == FloatMode::Exact,
            ..self.constants()
        };
        (TEMPLATES.get_template("kernel.cl").and_then(|template| template.render(context)))
            .unwrap_or_else(|error| panic!("a built-in template is broken: {error:#}"))
    }

    /// The preamble, and each routine once.
    fn routines(&self) -> String {
        let mut parts = Vec::new();
        for part in
            self.graph.routines().flat_map(|routine| [&routine.preamble, &routine.definition])
        {
            if !parts.contains(&part.as_str()) {
                parts.push(part.as_str());
            }
        }
        parts.join("#line 1 \"generated\"\n")
    }

    fn constants(&self) -> Value {
        match self.form {
            Form::Elementwise { batch }
            | Form::ScanSweep { batch }
            | Form::ScanSerial { batch } => context! { batch },
            Form::Bins { batch, slots, clears } => context! {
                batch,
                slots,
                clears,
                letter => self.graph.state().nth(1).map(Type::atomic_letter),
            },
            Form::Segments { batch } => context! { batch, tile => segments::TILE },
            Form::RadixCount { places } => context! { places },
            Form::Compact { batch, window } => context! {
                batch,
                window,
                staged => list(self.graph.output_streams()),
            },
            Form::RadixSerial => context! {},
            Form::RadixTiles { batch, look_back } => context! { batch, look_back },
            Form::Transpose { tile_rows, tile_columns } => context! { tile_rows, tile_columns },
            Form::ReduceRows { batch, commutative, joins } => {
                context! { batch, commutative, joins }
            }
            Form::ReduceColumns { batch, commutative } => context! { batch, commutative },
            Form::ScanTiles { batch, look_back, window } => context! {
                batch,
                look_back,
                guarded => self.graph.is_observable(),
                starts => self.graph.is_segmented.then(|| format!("f{}", self.graph.input.len() - 1)),
                scatters => self.graph.scatters(),
                window,
            },
        }
    }

    /// The type and name of each parameter, in the order that [`Graph`](crate::graph::Graph) gives.
    fn parameters(&self) -> Vec<(String, String)> {
        let pointer = |ty: Type, written: bool| {
            format!("GLOBAL_MEM {}{}*", if written { "" } else { "const " }, ty.c_name())
        };
        let mut all = Vec::new();
        for (i, stream) in self.graph.streams.iter().enumerate() {
            if stream.role != Role::Position {
                all.push((pointer(stream.ty, stream.role == Role::Write), format!("a{i}")));
            }
        }
        let pointers = self.graph.pointers.iter().enumerate();
        all.extend(pointers.map(|(i, p)| (pointer(p.ty, p.written), format!("p{i}"))));
        if self.form.has_status() {
            all.push((pointer(Type::U64, true), "status".into()));
        }
        let scalars = self.graph.scalars.iter().enumerate();
        all.extend(scalars.map(|(i, ty)| (ty.c_name().into(), format!("s{i}"))));

        let mut indices = Vec::new();
        self.for_each_slot(|slot| indices.push(slot_name(slot)));
        let mut named = self.form.parameters().to_vec();
        if self.group_size == 1 {
            named.extend(["groups", "turns"]);
        }
        if self.form.has_status() {
            named.push("epoch");
        }
        indices.extend(named.into_iter().map(String::from));
        all.extend(indices.into_iter().map(|name| (Type::Index.c_name().into(), name)));
        all
    }

    fn stream(&self, index: usize) -> Value {
        let stream = self.graph.streams[index];
        let stride = |axis| match self.fixed_stride(index, axis) {
            Some(fixed) => fixed.into(),
            None => slot_name(Slot::Stride { stream: index, axis }),
        };
        context! {
            name => format!("a{index}"),
            type => stream.ty.c_name(),
            suffix => stream.ty.name(),
            size => stream.ty.size(),
            role => match stream.role {
                Role::Read => "read",
                Role::Write => "write",
                Role::Position => "position",
            },
            access => self.packing.access[index].name(),
            origin => slot_name(Slot::Origin { stream: index }),
            strides => list((0..self.rank).map(stride)),
            step => self.packing.axis.map_or("0".into(), stride),
        }
    }

    /// The functions of `run.cl` that the streams call.
    fn runs(&self) -> Value {
        let mut runs = Vec::new();
        for (stream, access) in self.graph.streams.iter().zip(&self.packing.access) {
            let run = match access {
                _ if stream.role == Role::Position => continue,
                Access::Aligned | Access::Transposed => (stream.ty, Access::Aligned),
                Access::Shifted => (stream.ty, Access::Shifted),
                _ => continue,
            };
            if !runs.contains(&run) {
                runs.push(run);
            }
        }
        list(runs.into_iter().map(|(ty, access)| {
            let bytes = self.packing.len * ty.size();
            let vector_bytes = bytes.min(VECTOR_BYTES);
            context! {
                type => ty.c_name(),
                suffix => ty.name(),
                access => access.name(),
                vector => ["uchar", "ushort", "uint", "uint2", "uint4"][vector_bytes.ilog2() as usize],
                vectors => bytes / vector_bytes,
                words => bytes / 4,
            }
        }))
    }
}

fn slot_name(slot: Slot) -> String {
    match slot {
        Slot::Origin { stream } => format!("a{stream}_origin"),
        Slot::Stride { stream, axis } => format!("a{stream}_stride{axis}"),
        Slot::Extent { axis } => format!("extent{axis}"),
        Slot::Magic { axis } => format!("magic{axis}"),
    }
}

/// What a file of `templates/functions` needs to know of its type.
fn library(ty: Type) -> Value {
    context! {
        family => match ty.family() {
            Family::Half => "half",
            Family::Float => "float",
            Family::Complex => "complex",
            _ => "integer",
        },
        type => ty.c_name(),
        suffix => ty.name(),
        unsigned => ty.c_unsigned(),
        real => ty.real().c_name(),
        signed => ty.family() == Family::Signed,
        literal => if ty.needs_fp64() { "" } else { "f" },
    }
}

fn list(items: impl Iterator<Item = impl Into<Value>>) -> Value {
    items.map(Into::into).collect::<Vec<Value>>().into()
}
