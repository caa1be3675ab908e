//! Describes what a term does as [`Words`], for value numbering and for the keys of caches.

use super::{Kind, Term};
use crate::layout::Layout;
use crate::runtime::Words;
use std::any::Any;
use std::mem::discriminant;

impl Term {
    /// Adds everything about the term apart from its [parts](Self::parts), its memory and a
    /// scalar's value. No description is a prefix of another, and each says how many parts there
    /// are.
    ///
    /// For a term that writes or that calls a user's C, it adds nothing and returns false, since no
    /// two such terms are known to be equal.
    #[inline]
    pub(crate) fn try_describe(&self, words: &mut Words) -> bool {
        let kind = self.kind();
        if let Kind::Store(..) | Kind::Scatter(_) | Kind::ScatterBy(..) | Kind::Call(_) = kind {
            return false;
        }
        words.push_fields(&(discriminant(kind), self.args().len()));
        words.push_type(self.ty());
        match kind {
            Kind::Load(_, layout) | Kind::Position(layout) => layout.describe(words),
            Kind::Variable(variable) => words.push_static(*variable),
            Kind::StateField(state, field) => {
                words.push_static(*state);
                words.push((*field).into());
            }
            Kind::Apply(function) => words.push(*function as u64),
            Kind::ToIndex(reach) => words.push(*reach),
            Kind::Address { written, .. } => words.push((*written).into()),
            Kind::Cell(number) | Kind::Field(number) => words.push((*number).into()),
            Kind::Proxy(proxy) => {
                words.push(
                    (proxy.result << 16 | proxy.shape.len() << 8 | proxy.access as usize) as u64,
                );
                words.extend_from_slice(&proxy.shape);
                proxy.layout.describe(words);
                proxy.picked.describe(words);
            }
            Kind::Primitive(primitive) => {
                words.push_fields(&(&**primitive as &dyn Any).type_id());
                primitive.describe(words);
            }
            Kind::Scalar(_) | Kind::Cast | Kind::Gather(_) | Kind::OwnAddress(_) => {}
            Kind::Store(..) | Kind::Scatter(_) | Kind::ScatterBy(..) | Kind::Call(_) => {}
        }
        true
    }

    /// Every term that it is made of: its arguments, and then a proxy's source or a primitive's own terms.
    #[inline]
    pub(crate) fn parts(&self) -> [&[Term]; 3] {
        let [first, second] = match self.kind() {
            Kind::Proxy(proxy) => [std::slice::from_ref(&proxy.source), &[]],
            Kind::Primitive(primitive) => primitive.own_terms(),
            _ => [&[][..]; 2],
        };
        [self.args(), first, second]
    }
}

impl Layout {
    #[inline]
    pub(crate) fn describe(&self, words: &mut Words) {
        words.push(self.offset() as u64);
        self.describe_axes(words);
    }

    #[inline]
    pub(super) fn describe_axes(&self, words: &mut Words) {
        words.push(self.shape().len() as u64);
        for (&extent, &stride) in self.shape().iter().zip(self.strides()) {
            words.push(extent as u64);
            words.push(stride as u64);
        }
    }
}
