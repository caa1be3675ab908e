//! Views and expressions of records' fields.

use super::array::{ArrayView, ArrayViewMut, for_readers, for_writers};
use super::expr::{Expr, Traced};
use super::record::private::plain_name;
use crate::error::ensure;
use crate::term::Storage;
use crate::{Element, Result, ops};
use std::marker::PhantomData;

macro_rules! shared_fields {
    ($view:lifetime) => {
        /// One field of each [`record!`](crate::record). A field that is an array adds its axes.
        ///
        /// # Errors
        /// If there is no such field, or its elements are not of the type `U`.
        pub fn field<U: Element>(&self, name: &str) -> Result<ArrayView<$view, U>> {
            ops::views::field(&self.storage, plain_name(name), U::TYPE).map(ArrayView::new)
        }
    };
}

macro_rules! exclusive_fields {
    () => {
        /// Like [`field`](Self::field), for writing.
        pub fn field_mut<U: Element>(&mut self, name: &str) -> Result<ArrayViewMut<'_, U>> {
            self.fields_mut().take(name)
        }

        /// Splits records into their fields, so that several can be written at once.
        pub fn fields_mut(&mut self) -> FieldsMut<'_> {
            FieldsMut { records: self.storage.clone(), taken: Vec::new(), marker: PhantomData }
        }
    };
}

for_readers!(shared_fields);
for_writers!(exclusive_fields);

/// The fields of an array of records, each of which can be taken once.
pub struct FieldsMut<'a> {
    records: Storage,
    taken: Vec<String>,
    marker: PhantomData<&'a mut ()>,
}

impl std::fmt::Debug for FieldsMut<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FieldsMut").finish_non_exhaustive()
    }
}

impl<'a> FieldsMut<'a> {
    /// Like [`Array::field`](crate::Array::field), for writing.
    ///
    /// # Errors
    /// As for `field`, or if the field has been taken already.
    pub fn take<U: Element>(&mut self, name: &str) -> Result<ArrayViewMut<'a, U>> {
        let name = plain_name(name);
        ensure!(
            !self.taken.iter().any(|taken| taken == name),
            Invalid,
            "the field `{name}` has been taken already"
        );
        let field = ops::views::field(&self.records, name, U::TYPE)?;
        self.taken.push(name.into());
        Ok(ArrayViewMut::new(field))
    }
}

impl<'a, T: Element> Expr<'a, T> {
    /// One field of each [`record!`](crate::record). Evaluating it is an error if there is no such field, or the field is an
    /// array or is not of the type `U`.
    #[track_caller]
    pub fn field<U: Element>(&self, name: &str) -> Expr<'a, U> {
        self.clone()
            .step("field", |records| ops::views::field_value(records, plain_name(name), U::TYPE))
    }
}

impl<T: Element> Traced<'_, T> {
    /// One field of each [`record!`](crate::record), as by [`Expr::field`], and with the same errors.
    ///
    /// ```
    /// # use cluda::prelude::*;
    /// # let device = Device::from_config()?;
    /// cluda::record! { struct Bid { price: f32, bidder: u32 } }
    ///
    /// let bids = Array::from_slice(&device, &[Bid { price: 2.0, bidder: 7 }, Bid { price: 3.0, bidder: 9 }])?;
    /// let nobody = Bid { price: 0.0, bidder: 0 };
    /// let best = bids.reduce_with(nobody, |a, b| a.field::<f32>("price").ge(b.field("price")).if_else(a, b))?;
    /// assert_eq!(best.item()?.bidder, 9);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    #[track_caller]
    pub fn field<U: Element>(&self, name: &str) -> Expr<'_, U> {
        Expr::from(self).field(name)
    }
}
